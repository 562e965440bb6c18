"""Data and shortcuts that the tests share."""

import json
from pathlib import Path

import numpy as np

from ltr.config import DataConfig, load_config
from ltr.data.dataset import Coded, Dataset, Rows, Schema, Wanted
from ltr.data.read import read_dataset
from ltr.training.trainer import Trainer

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


def read(*paths, wanted=None, **settings):
    return read_dataset(
        [Path(path) for path in paths], DataConfig(**settings), wanted or Wanted(training=True)
    )


def lists_of(labels, features=None, docs=None):
    """A Dataset with one list for each sequence of labels."""
    lengths = [len(each) for each in labels]
    rows = sum(lengths)
    features = np.zeros((rows, 0), np.float32) if features is None else np.asarray(features, np.float32)
    source = Rows(
        [Path("lists")],
        [rows],
        Schema([str(index + 1) for index in range(features.shape[1])], first_index=1),
        features,
        np.concatenate(labels).astype(np.float32),
        Coded.of(map(str, np.arange(len(lengths)).repeat(lengths))),
        docs=None if docs is None else np.array(docs, np.dtypes.StringDType()).take,
    )
    return Dataset.of(source)


def trainer(*settings, train=None, valid=None):
    return Trainer(load_config(None, [*QUICK, *settings]), train or read(TRAIN), valid)


def log_of(folder):
    """A run's log, without the times."""
    records = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in record.items() if key != "seconds"} for record in records]


def numbers_in(path):
    return np.array(Path(path).read_text().split(), float)
