"""A table's rows, grouped into one list for each query."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

import numpy as np

from ltr.data.sharding import Shard
from ltr.data.table import Coded, Table
from ltr.distributed import ProcessGroup
from ltr.errors import InputError, some
from ltr.feedback import Grades


@dataclass(frozen=True)
class Dataset:
    """List i is `rows[offsets[i]:offsets[i + 1]]`. Subsets share the table, so a split copies no features."""

    table: Table
    rows: np.ndarray  # Each document's row in the table. Arrays "in list order" line up with this one.
    offsets: np.ndarray

    @classmethod
    def of(cls, table: Table) -> Dataset:
        codes = table.queries.codes
        if (codes[1:] >= codes[:-1]).all():
            lists = np.arange(len(table.queries.values) + 1, dtype=codes.dtype)
            return cls(table, np.arange(len(codes)), codes.searchsorted(lists))
        return cls(table, np.argsort(codes, kind="stable"), offsets_of(np.bincount(codes)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __str__(self) -> str:
        return str(self.table.origin)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def first_rows(self) -> np.ndarray:
        return self.rows[self.offsets[:-1]]

    @cached_property
    def queries(self) -> np.ndarray:
        return self.table.queries.values[self.table.queries.codes[self.first_rows]]

    @cached_property
    def feedback(self) -> Grades:
        """In list order."""
        return self.table.feedback.take(self.rows)

    @property
    def labels(self) -> np.ndarray:
        """In list order."""
        if self.feedback.labels is None:
            raise InputError(f"{self}: this needs labels. Name their column in data.label.")
        return self.feedback.labels

    @cached_property
    def has_distinct_labels(self) -> np.ndarray:
        """For each list, whether it has two different labels or a preference."""
        return self.feedback.has_distinct_labels(self.offsets)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.table.weights is None else self.table.weights[self.first_rows]

    @property
    def group(self) -> ProcessGroup:
        return self.table.shard.group

    @cached_property
    def is_local(self) -> np.ndarray:
        """For each list, whether this process holds its features."""
        shard = self.table.shard
        return np.ones(len(self), bool) if shard.rows is None else shard.locate(self.first_rows)[0]

    @cached_property
    def shard(self) -> Shard:
        """The rows of those lists, in list order."""
        if self.table.shard.rows is None:
            return Shard()
        return Shard(np.flatnonzero(self.is_local.repeat(self.lengths)), len(self.rows), self.group)

    def local(self) -> Dataset:
        """The features of those lists, which can be read without the other processes."""
        if self.table.shard.rows is None:
            return self
        rows = self.table.shard.locate(self.shard.local(self.rows))[1]
        return Dataset(self.table.local, rows, offsets_of(self.lengths[self.is_local]))

    def is_constant(self, column: np.ndarray) -> np.ndarray:
        """For each list, whether it has one value in a column of the table."""
        same = column[self.rows] == column[self.first_rows].repeat(self.lengths)
        return np.logical_and.reduceat(same, self.offsets[:-1])

    def per_list(self, column: np.ndarray, name: str) -> np.ndarray:
        """Each list's one value in a column of the table."""
        if not (constant := self.is_constant(column)).all():
            cause = f"column {name!r} varies within query {some(self.queries[~constant][:1])}"
            raise InputError(f"{self}: {cause}. It must have one value for each list.")
        return column[self.first_rows]

    def query_hashes(self, seed: int) -> np.ndarray:
        return hashes_of(self.queries, seed)

    def has_lists_of(self, other: Dataset) -> bool:
        columns = ((self.queries, other.queries), (self.rows, other.rows), (self.offsets, other.offsets))
        return all(np.array_equal(*pair) for pair in columns)

    def centered(self, values: np.ndarray) -> np.ndarray:
        """Values in list order, less their list's mean."""
        return centered(values, self.lengths)

    def select(self, lists: np.ndarray) -> Dataset:
        """The lists picked by a mask or by their indices."""
        lengths = self.lengths[lists]
        return Dataset(self.table, self.rows[spans(self.offsets[:-1][lists], lengths)], offsets_of(lengths))

    def subsample(self, rows: int) -> Dataset:
        """Lists drawn at random up to about so many rows, the same each time."""
        order = np.random.default_rng(0).permutation(len(self))
        return self.select(np.sort(order[offsets_of(self.lengths[order])[:-1] < rows]))

    def with_labels(self, labels: np.ndarray) -> Dataset:
        """The same lists under other labels, which are given in list order."""
        column = np.zeros(len(self.table), np.float32)
        column[self.rows] = labels
        return replace(self, table=self.table.with_labels(column))

    def copy(self) -> Dataset:
        """The same lists' features and feedback, in a table of their own that may be changed."""
        table, rows = self.table, self.rows
        blocks = {kind: replace(block, cells=block.cells[rows]) for kind, block in table.blocks.items()}
        queries = Coded(table.queries.codes[rows], table.queries.values)
        own = Table(table.origin, table.schema, blocks, queries, self.feedback)
        return Dataset(own, np.arange(len(rows)), self.offsets)

    def in_input_order(self, values: np.ndarray) -> np.ndarray:
        return values[np.argsort(self.rows, kind="stable")]


def centered(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The rows of lists of these lengths, less their list's mean."""
    means = (np.add.reduceat(values, offsets_of(lengths)[:-1]).T / lengths).T
    return np.asarray(values - means.repeat(lengths, 0))


def hashes_of(names: np.ndarray, seed: int) -> np.ndarray:
    """Numbers that look random, and depend only on the names and the seed."""
    digests = (blake2b(f"{seed} {name}".encode(), digest_size=8).digest() for name in names.tolist())
    return np.frombuffer(b"".join(digests), "<u8")


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges from each start, joined.

    >>> spans(np.array([7, 2]), np.array([2, 3]))
    array([7, 8, 2, 3, 4])
    """
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def chunks(offsets: np.ndarray, max_rows: int) -> Iterator[tuple[slice, slice]]:
    """The lists and the rows of chunks of at most `max_rows` rows. A longer list is a chunk of its own."""
    start = 0
    while start < len(offsets) - 1:
        end = max(start + 1, int(np.searchsorted(offsets, offsets[start] + max_rows, "right")) - 1)
        yield slice(start, end), slice(offsets[start], offsets[end])
        start = end
