"""The training, validation and test lists of a run."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Dataset, hashes_of
from ltr.data.groups import same_request_groups
from ltr.data.table import mixed
from ltr.errors import InputError


@dataclass(frozen=True)
class Splits:
    train: Dataset
    valid: Dataset | None
    test: Dataset | None = None
    whole: Callable[[], Dataset] | None = None  # Gives train and valid as one, for a refit.

    def named(self) -> dict[str, Dataset]:
        parts = {"train": self.train, "valid": self.valid, "test": self.test}
        return {name: data for name, data in parts.items() if data is not None}


def fingerprint(parts: Iterable[Dataset | None]) -> int:
    """A checksum of all that a model could learn from these lists."""
    checksum = 0
    for data in filter(None, parts):
        table = data.table
        arrays = [data.offsets, *data.feedback.arrays().values()]
        arrays += [column[data.rows] for column in (table.weights, table.keep) if column is not None]
        for block in table.blocks.values():
            # Sums along both axes show a changed cell as well as swapped rows or columns.
            by_row, by_column = block.sums
            arrays += [by_row[data.rows].astype(by_column.dtype), by_column]
            checksum = zlib.crc32(repr([each.tolist() for each in block.dictionaries]).encode(), checksum)
        for array in arrays:
            checksum = zlib.crc32(array.data, checksum)
    return checksum


def make_splits(train: Dataset, valid: Dataset | None, test: Dataset | None, config: DataConfig) -> Splits:
    """Without `valid`, it is held out from `train`."""
    if valid is not None:
        _check_distinct_labels(valid)
    return hold_out(train, test, config) if valid is None else Splits(train, valid, test)


def _check_distinct_labels(data: Dataset) -> None:
    if not data.has_distinct_labels.any():
        remedy = "Check the labels, and that the rows of one query share its id."
        raise InputError(f"{data}: no list has two different labels, so there is no order to learn. {remedy}")


def check_trainable(data: Dataset) -> None:
    _check_distinct_labels(data)
    if not data.table.schema.columns:
        raise InputError(f"{data}: the rows have no features. Add some to learn from.")


def hold_out(data: Dataset, test: Dataset | None, config: DataConfig) -> Splits:
    """Validate on the first split groups that hold `valid_fraction` of the lists with distinct labels."""
    if not config.valid_fraction:
        return Splits(data, None, test)
    groups = split_groups(data, config)
    sizes = np.bincount(groups, data.has_distinct_labels)
    before = np.cumsum(sizes) - sizes
    # Whatever the fraction, each side gets a list with distinct labels.
    cuts = np.flatnonzero((before > 0) & (before < sizes.sum()))
    if not len(cuts):
        unit = "time" if config.split_time else "group" if config.column("split_group") else "query"
        remedy = "Pass --valid FILE, or --set data.valid_fraction=0 to train without validation."
        cause = f"only one {unit} has two different labels, so none can be held out"
        raise InputError(f"{data}: {cause}. {remedy}")
    held = groups < cuts[np.abs(before[cuts] - config.valid_fraction * sizes.sum()).argmin()]
    return Splits(data.select(~held), data.select(held), test, lambda: data)


def split_groups(data: Dataset, config: DataConfig, max_share: float = 0.1) -> np.ndarray:
    """For each list, the number of the group that a split keeps whole. The order of the rows has no say.

    Times are numbered from the latest, and groups or queries by a hash. `max_share` is that of
    `same_request_groups`, where a low one leaves room for even parts.
    """
    if config.split_time:
        latest = np.maximum.reduceat(data.table.extras[config.split_time][data.rows], data.offsets[:-1])
        return np.unique(-latest, return_inverse=True)[1]
    if name := config.column("split_group"):
        column = data.table.extras[name]
        hashes = hashes_of(column.values, config.split_seed)[data.per_list(column.codes, name)]
    else:
        hashes = data.query_hashes(config.split_seed)
    if config.split_group == "auto":
        groups, lowest = same_request_groups(data, max_share), hashes.copy()
        np.minimum.at(lowest, groups, hashes)
        # The lowest of many hashes is itself low, which would always put the largest groups first.
        hashes = np.where(np.bincount(groups)[groups] > 1, mixed(lowest[groups]), hashes)
    return np.unique(hashes, return_inverse=True)[1]


def shared_queries(one: Dataset, other: Dataset) -> list[str]:
    ours, theirs = one.table.origin, other.table.origin
    if not (ours.has_query_ids and theirs.has_query_ids) and ours.files != theirs.files:
        return []
    return sorted(set(one.queries.tolist()).intersection(other.queries.tolist()))
