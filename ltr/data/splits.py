"""The training, validation and test lists of a run."""

import logging
from dataclasses import dataclass
from hashlib import blake2b
from itertools import combinations

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Dataset, Wanted
from ltr.data.leaks import check_leaks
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
    train = read_dataset(config.train, config, Wanted(training=True))
    check_teaches(train)
    check_leaks(train, config.allow_leaks)
    like_train = Wanted(train.source.schema)
    valid = read_dataset(config.valid, config, like_train) if config.valid else None
    test = read_dataset(config.test, config, like_train) if config.test else None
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
    if not (data.source.schema.features or data.source.schema.categorical):
        raise InputError(f"{data.source.name}: the rows have no features. Add some to learn from.")


def hold_out(data: Dataset, config: DataConfig) -> tuple[Dataset, Dataset]:
    """Split off the first units in their order that hold `valid_fraction` of the lists that teach."""
    units = unit_order(data, config)
    teaching = np.bincount(units, data.teaches)
    before = np.cumsum(teaching) - teaching
    # Whatever the fraction, each side gets a unit that teaches.
    cuts = np.flatnonzero((before > 0) & (before < teaching.sum()))
    if not len(cuts):
        unit = "group" if config.split_group else "time" if config.split_time else "list"
        raise InputError(
            f"{data.source.name}: only one {unit} has two different labels, so none can be held out. "
            "Pass --valid FILE, or --set data.valid_fraction=0 to train without validation."
        )
    held = units < cuts[np.abs(before[cuts] - config.valid_fraction * teaching.sum()).argmin()]
    return data.select(~held), data.select(held)


def unit_order(data: Dataset, config: DataConfig) -> np.ndarray:
    """Number what a split keeps together: times from the latest, and groups or queries by a hash.

    The order of the rows has no say in it.
    """
    if config.split_time:
        latest = np.maximum.reduceat(data.source.numbers["split_time"][data.rows], data.offsets[:-1])
        return np.unique(-latest, return_inverse=True)[1]
    if config.split_group:
        groups = data.source.texts["split_group"]
        places = np.argsort(shuffled(groups.values, config.split_seed))
        return places[data.of_each_list(groups.codes, config.split_group)]
    return np.argsort(shuffled(data.queries, config.split_seed))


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
