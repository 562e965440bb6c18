"""Print a share of the preferences that a judged data set implies: `hide_pairs.py DATA SHARE > pairs.csv`."""

import csv
import sys
from pathlib import Path

import numpy as np

from ltr.io.read import read_dataset


def main(path: Path, share: float) -> None:
    data, random = read_dataset([path]), np.random.default_rng(0)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["query", "winner", "loser"])
    for query, start, end in zip(data.queries, data.offsets[:-1], data.offsets[1:], strict=True):
        docs, labels = data.table.doc_ids(data.rows[start:end]), data.labels[start:end]
        pairs = np.argwhere(labels[:, None] > labels)
        writer.writerows([query, *docs[pair]] for pair in pairs[random.random(len(pairs)) < share])


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
