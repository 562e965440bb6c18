"""The data that is timed: 10,000 MSLR rows, repeated under new query ids."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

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
    """The fields are the command's options."""

    mslr: Path
    work: Path
    allrank: Path
    peer: Path
    sets: list[Path]
    lists: int | None
    scale: float

    def scaled(self, size: int, least: int = 1) -> int:
        return max(round(size * self.scale), least)

    @property
    def small(self) -> Path:
        return self.copies("small.txt", range(1))

    @property
    def train(self) -> Path:
        return self.copies("train.txt", range(24))

    @property
    def valid(self) -> Path:
        return self.copies("vali.txt", range(1000, 1008))

    @property
    def large(self) -> Path:
        return self.copies("large.txt", range(240))

    @property
    def one_long_list(self) -> Path:
        """The training file, with its first 100,000 rows in one list."""
        return self.copies(
            "one-long-list.txt", range(24), lambda row, query: query * (row >= self.scaled(100_000))
        )

    @property
    def uneven_shards(self) -> Path:
        """The rows of `large`."""
        for index, copies in enumerate((range(2), range(2, 24), range(24, 240))):
            path = self.copies(f"shards/{index}.txt", copies)
        return path.parent

    def lists_of(self, length: int) -> Path:
        return self.copies(
            f"lists-of-{length}.txt", range(24), lambda row, query: row // self.scaled(length, 5)
        )

    @property
    def wide(self) -> Path:
        return self.copies("wide.txt", range(5), features=700)

    def copies(
        self, name: str, copies: range, regroup: Callable[[int, int], int] | None = None, features: int = 136
    ) -> Path:
        path = self.work / name
        if not path.exists():
            copies = copies[: self.scaled(len(copies))]
            rows = [_widened(line, features) for line in self._lines()]
            with writing(path) as file:
                for copy in copies:
                    for row, (label, query, pairs) in enumerate(rows, copy * len(rows)):
                        number = copy * 100_000 + query
                        file.write(
                            b"%s qid:%d %s" % (label, regroup(row, number) if regroup else number, pairs)
                        )
        return path

    def table(self, rows: int, form: str) -> Path:
        """Generated: ids, a grade, 24 numeric columns and 2 categorical."""
        path = self.work / f"table-{(rows := self.scaled(rows, 100))}.{form}"
        if not path.exists():
            random = np.random.default_rng(0)
            columns = {"query_id": np.arange(rows) // 24, "doc_id": random.integers(10_000, size=rows)}
            columns["grade"] = random.integers(3, size=rows)
            columns |= {f"count{at}": random.poisson(3**at, rows) for at in range(8)}
            columns |= {f"score{at}": random.lognormal(size=rows).round(4) for at in range(16)}
            for size in (20, 3000):
                columns[f"kind{size}"] = random.choice([f"value {at}" for at in range(size)], rows)
            frame = pd.DataFrame(columns)
            with writing(path) as file:
                if form == "jsonl":
                    frame.to_json(file, orient="records", lines=True)
                else:
                    getattr(frame, f"to_{form}")(file, index=False)
        return path

    def raw_table(self, rows: int, ids: int) -> Path:
        rows, ids = self.scaled(rows, 400), self.scaled(ids, 20)
        path = self.work / f"raw-{rows}-{ids}.parquet"
        if not path.exists():
            with writing(path) as file:
                generated(rows, ids).to_parquet(file)
        return path

    def _lines(self) -> list[bytes]:
        lines = []
        for path in sorted(self.mslr.glob("*.txt*")):
            with reading(path) as file:
                lines += file.readlines()
        if not lines:
            raise SystemExit(f"{self.mslr} holds no data. Run scripts/get_mslr_sample.py first.")
        return lines


def _widened(line: bytes, features: int) -> tuple[bytes, int, bytes]:
    """The label, the query and the pairs, whose values repeat up to so many features."""
    label, query, pairs = line.split(b" ", 2)
    values = [pair.partition(b":")[2] for pair in pairs.split()]
    if features != len(values):
        pairs = b" ".join(b"%d:%s" % (at + 1, values[at % len(values)]) for at in range(features)) + b"\n"
    return label, int(query[4:]), pairs


def generated(rows: int, ids: int) -> pd.DataFrame:
    """Lists of 20, with a query of 3 words, titles of 12, an id, tags, a price, a time and a vector of 16."""
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("abcdefghijklmnop"), 6)) for _ in range(20_000)])

    def texts(count: int, length: int, joiner: str = " ", vocabulary: int = len(words)) -> np.ndarray:
        picked = words[(vocabulary ** random.random((count, length))).astype(int) - 1]
        return np.array([joiner.join(each) for each in picked.tolist()], object)

    items, lists = random.permutation(rows) % ids, np.arange(rows) // 20
    labels = random.normal(size=ids)[items] + random.normal(size=rows) > 1
    columns = {
        "qid": lists,
        "label": labels.astype(int),
        "query": texts(rows // 20, 3)[lists],
        "item_id": items,
    }
    of_items = {
        "title": texts(ids, 12),
        "tags": texts(ids, 3, "|", 50),
        "price": random.lognormal(size=ids),
        "listed_at": np.datetime64("2024-01-01", "s") + random.integers(10**7, size=ids),
        "vector": pd.Series(list(random.normal(size=(ids, 16)).astype(np.float32))).to_numpy(),
    }
    return pd.DataFrame(columns | {name: values[items] for name, values in of_items.items()})
