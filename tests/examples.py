"""Data and shortcuts that the tests share."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.io.arrays import table_from_matrix
from ltr.io.read import read_dataset
from ltr.io.request import Request

ROOT = Path(__file__).parents[1]
TRAIN, VALID, TEST, SHOP = (
    ROOT / "data" / name for name in ("train.txt", "valid.txt", "test.txt", "shop.csv")
)
QUICK = (
    "model.hidden=[16]",
    "train.epochs=3",
    "train.batch_size=16",
    "train.lr=0.02",
    "train.precision=fp32",
)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(*paths, request=None, **settings):
    return read_dataset(
        [Path(path) for path in paths], DataConfig(**settings), request or Request(training=True)
    )


def lists_of(labels, docs=None):
    """A Dataset without features, with one list for each sequence of labels."""
    queries = np.arange(len(labels)).repeat([len(each) for each in labels])
    table = table_from_matrix(np.empty((len(queries), 0)), queries).with_labels(
        np.concatenate(labels).astype("f4")
    )
    return Dataset.of(replace(table, docs=docs and np.array(docs, np.dtypes.StringDType()).take))


def log_of(folder):
    """A run's log, without the times."""
    records = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in record.items() if key != "seconds"} for record in records]


def numbers_in(path):
    return np.array(Path(path).read_text().split(), float)
