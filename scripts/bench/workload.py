"""The data that is timed: 10,000 MSLR rows, repeated under new query ids."""

from dataclasses import dataclass
from pathlib import Path

from ltr.files import reading, writing

# The network that ltr and allRank both train.
SAME_NETWORK = [
    "model.hidden=[256,256,128]",
    "model.members=1",
    "model.noise=0",
    "model.dropout=0",
    "loss={name: listnet}",
    "metrics=[ndcg@10]",
    "train.batch_size=64",
    "train.lr=0.001",
    "train.epochs=10",
    "train.patience=null",
]


@dataclass(frozen=True)
class Workload:
    mslr: Path
    folder: Path
    allrank_python: Path

    @property
    def train(self) -> Path:
        return self._copies("train.txt", range(24))

    @property
    def valid(self) -> Path:
        return self._copies("vali.txt", range(1000, 1008))

    @property
    def large(self) -> Path:
        return self._copies("large.txt", range(240))

    @property
    def one_long_list(self) -> Path:
        """The training file, with its first 100,000 rows in one list."""
        return self._copies("one-long-list.txt", range(24), merged=10)

    def _copies(self, name: str, copies: range, merged: int = 0) -> Path:
        path = self.folder / name
        if not path.exists():
            rows = [line.split(b" ", 2) for line in self._lines()]
            with writing(path) as file:
                for copy in copies:
                    for label, query, pairs in rows:
                        number = 0 if copy < merged else copy * 100_000 + int(query[4:])
                        file.write(b"%s qid:%d %s" % (label, number, pairs))
        return path

    def _lines(self) -> list[bytes]:
        lines = []
        for path in sorted(self.mslr.glob("*.txt*")):
            with reading(path) as file:
                lines += file.readlines()
        if not lines:
            raise SystemExit(f"{self.mslr} holds no data. Run scripts/get_mslr_sample.py first.")
        return lines
