"""The training, validation and test lists of a run."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import combinations
from pathlib import Path

import numpy as np

from ltr.config import Config, DataConfig
from ltr.data.dataset import Dataset, Schema, Wanted
from ltr.data.leaks import check_leaks
from ltr.data.read import read_dataset
from ltr.errors import InputError, some
from ltr.metric_names import needs_labels, needs_preferences

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Splits:
    train: Dataset
    valid: Dataset | None
    test: Dataset | None = None

    def named(self) -> dict[str, Dataset]:
        return {name: data for name, data in vars(self).items() if data is not None}

    def fingerprint(self) -> int:
        """Changes when what a model learns from does."""
        return zlib.crc32(
            repr([fingerprint(data) for data in filter(None, (self.train, self.valid))]).encode()
        )


def fingerprint(data: Dataset) -> int:
    source, checksum = data.source, 0
    by_row = [source.features.view(np.uint32).sum(1, dtype=np.uint32), source.labels, source.keep]
    by_row += [*source.numbers.values(), *(column.codes for column in source.categories)]
    columns = [data.offsets, *(column[data.rows] for column in by_row if column is not None)]
    for column in (*columns, *(vars(data.pairs).values() if source.preferences else ())):
        checksum = zlib.crc32(column.data, checksum)
    return checksum


def read_training_data(paths: Sequence[Path], config: Config, schema: Schema | None = None) -> Dataset:
    labels = not config.data.preferences or needs_labels(config.metrics)
    data = read_dataset(paths, config.data, Wanted(schema or True, labels, training=True))
    check_trainable(data, config.data)
    return data


def read_held_out(paths: Sequence[Path], config: Config, schema: Schema) -> Dataset:
    """These keep their own labels, and need preferences only if a metric does."""
    pairs = config.data.preferences if needs_preferences(config.metrics) else None
    settings = config.data.model_copy(update={"label_file": None, "preferences": pairs})
    return read_dataset(paths, settings, Wanted(schema, needs_labels(config.metrics), clicks=True))


def read_splits(config: Config, schema: Schema | None = None) -> Splits:
    files = config.data
    train = read_training_data(files.train, config, schema)
    valid, test = (
        read_held_out(paths, config, train.source.schema) if paths else None
        for paths in (files.valid, files.test)
    )
    return make_splits(train, valid, test, files)


def read_whole(config: Config, schema: Schema) -> Dataset:
    """Train and valid as one."""
    files = config.data
    wanted = Wanted(schema, labels=not files.preferences, training=True)
    return read_dataset([*files.train, *files.valid], files, wanted)


def make_splits(train: Dataset, valid: Dataset | None, test: Dataset | None, config: DataConfig) -> Splits:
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


def check_trainable(data: Dataset, config: DataConfig) -> None:
    check_teaches(data)
    if not (config.preferences or config.label_file):
        check_leaks(data, config.allow_leaks)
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
