"""The training, validation and test lists of a run."""

import logging
from dataclasses import dataclass
from hashlib import blake2b
from itertools import combinations

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.data.read import read_dataset
from ltr.errors import InputError, some

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Splits:
    train: Dataset
    valid: Dataset | None
    test: Dataset | None = None

    def named(self) -> dict[str, Dataset]:
        return {name: data for name, data in vars(self).items() if data is not None}


def read_splits(config: DataConfig) -> Splits:
    train = read_dataset(config.train)
    check_teaches(train)
    valid = read_dataset(config.valid, train.source.schema) if config.valid else None
    test = read_dataset(config.test, train.source.schema) if config.test else None
    if valid is not None:
        check_teaches(valid)
    elif config.valid_fraction:
        train, valid = hold_out(train, config)
    splits = Splits(train, valid, test)
    _warn_of_leaks(splits)
    return splits


def check_teaches(data: Dataset) -> None:
    if not data.teaches.any():
        raise InputError(
            f"{data.source.name}: no list has two different labels, so it holds no order. "
            "Check the labels, and that the rows of one query share its id."
        )
    if not data.source.features.shape[1]:
        raise InputError(f"{data.source.name}: the rows have no features. Add some to learn from.")


def hold_out(data: Dataset, config: DataConfig) -> tuple[Dataset, Dataset]:
    """Split by a hash of the query id, so that the order of the rows does not matter."""
    if data.teaches.sum() < 2:
        raise InputError(
            f"{data.source.name}: only one list has two different labels, so none can be held out. "
            "Pass --valid FILE, or --set data.valid_fraction=0 to train without validation."
        )
    order = shuffled(data.queries, config.split_seed)
    held = np.zeros(len(data), bool)
    teaching, idle = order[data.teaches[order]], order[~data.teaches[order]]
    held[teaching[: np.clip(round(config.valid_fraction * len(teaching)), 1, len(teaching) - 1)]] = True
    held[idle[: round(config.valid_fraction * len(idle))]] = True
    return data.select(~held), data.select(held)


def shuffled(names: np.ndarray, seed: int) -> np.ndarray:
    """An order that looks random and depends only on the names and the seed."""
    digests = b"".join(blake2b(f"{seed} {name}".encode(), digest_size=8).digest() for name in names.tolist())
    return np.argsort(np.frombuffer(digests, "<u8"))


def shared_queries(one: Dataset, other: Dataset) -> list[str]:
    named = one.source.named_queries and other.source.named_queries
    if not named and one.source.files != other.source.files:
        return []
    return sorted(set(one.queries.tolist()).intersection(other.queries.tolist()))


def _warn_of_leaks(splits: Splits) -> None:
    for (name, data), (other_name, other) in combinations(splits.named().items(), 2):
        if shared := shared_queries(data, other):
            log.warning(
                f"{len(shared):,} query ids are in both {name} and {other_name} ({some(shared)}). "
                f"If they are the same queries, this leak flatters the {other_name} result."
            )
