"""Under `torchrun`, each list's features are held by one process.

Every process knows every row's query, label and category codes. So all make the same splits, vocabularies and
batches as a single process would, and ask the holders for the few rows that a statistic is fitted to.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ltr.distributed import SINGLE_PROCESS, ProcessGroup
from ltr.errors import InputError

Rows = slice | np.ndarray
SHARD_SEED = -1  # For hashing the queries. No split has it, so no split follows the shards.


@dataclass(frozen=True)
class Shard:
    """The rows that this process holds, ascending, of `total`. A single process holds all, and has None."""

    rows: np.ndarray | None = None
    total: int = 0
    group: ProcessGroup = SINGLE_PROCESS

    def local(self, values: np.ndarray) -> np.ndarray:
        """From a value for each row, those of the rows held here."""
        return values if self.rows is None else values[self.rows]

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `rows` are held here, and the index of each of those among the local rows."""
        assert self.rows is not None
        places = self.rows.searchsorted(rows)
        is_held = self.rows.searchsorted(rows, "right") > places
        return is_held, places[is_held]

    def gather(self, take: Callable[[Rows], np.ndarray], rows: Rows) -> np.ndarray:
        """The values of any `rows`, where `take` gives those of local ones. It is a collective."""
        if self.rows is None:
            return take(rows)
        is_held, places = self.locate(
            np.arange(*rows.indices(self.total)) if isinstance(rows, slice) else rows
        )
        return self._joined(len(is_held), is_held, take(places))

    def whole(self, values: np.ndarray) -> np.ndarray:
        """From a value for each local row, those of all rows. It is a collective."""
        return values if self.rows is None else self._joined(self.total, self.rows, values)

    def _joined(self, count: int, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        joined = np.zeros((count, *values.shape[1:]), values.dtype)
        joined[places] = values
        if joined.size:  # Each byte comes from one process, so their sum is exact for any type.
            self.group.all_reduce(joined.reshape(-1).view(np.uint8))
        return joined


@dataclass(frozen=True)
class ShardedMatrix:
    """Stands for a whole matrix. Picking columns is free, and picking rows is a collective."""

    local: np.ndarray
    shard: Shard

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.shard.total, *self.local.shape[1:])

    @property
    def ndim(self) -> int:
        return self.local.ndim

    def __getitem__(self, key: Any) -> Any:
        rows, *columns = key if isinstance(key, tuple) else (key,)
        part = self.local[:, *columns]
        if isinstance(rows, slice) and rows == slice(None):
            return replace(self, local=part)
        return self.shard.gather(part.__getitem__, rows)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        assert self.ndim == 1, "Only one column at a time may be gathered."
        return np.asarray(self.shard.whole(self.local), dtype)


class Sharder:
    """Deals the rows out as a reader meets them. A list's rows share its id, whatever files they are in."""

    def __init__(self, group: ProcessGroup) -> None:
        self.group, self._held, self._checksum = group, list[np.ndarray](), 0

    @property
    def is_needed(self) -> bool:
        return self.group.world_size > 1

    def deal(self, keys: np.ndarray, *columns: np.ndarray) -> np.ndarray:
        """Which of the next rows this process holds. The rows of one list must have the same key.

        `columns` have a number or several for each row, and all processes must have read the same.
        """
        self._held.append(keys % self.group.world_size == self.group.rank)
        for each in (keys, *columns):
            bits = each.view(f"u{each.itemsize}")
            self._checksum = zlib.crc32(
                (bits.sum(1, bits.dtype) if bits.ndim > 1 else bits.copy()).data, self._checksum
            )
        return self._held[-1]

    def finish(self, origin: object) -> Shard:
        if not self.is_needed:
            return Shard()
        check_same(self.group, self._checksum, origin)
        held = np.concatenate(self._held)
        return Shard(np.flatnonzero(held), len(held), self.group)


def check_same(group: ProcessGroup, checksum: int, origin: object) -> None:
    if len(set(group.all_gather(checksum))) > 1:
        raise InputError(f"{origin}: the processes read different data. Give every node the same files.")


def union(group: ProcessGroup, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of all processes, ascending, and the index among them of each of these."""
    every = sorted_distinct(np.concatenate(group.all_gather(sorted_distinct(values))))
    return every, every.searchsorted(values)


def sorted_distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` takes a hash table for this, which on millions of integers is many times slower."""
    ascending = np.sort(values)
    return np.concatenate([ascending[:1], ascending[1:][ascending[1:] != ascending[:-1]]])
