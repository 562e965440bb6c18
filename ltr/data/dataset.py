"""What every reader yields. Nothing after the reader knows the file's format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ltr.errors import InputError, some

TEXT = np.dtypes.StringDType()
MAX_FEATURES = 10_000


@dataclass(frozen=True)
class Schema:
    """The input that a model takes."""

    features: Sequence[str]
    categorical: Sequence[str] = ()
    first_index: int | None = None  # The LETOR index of column 0.
    roles: Mapping[str, str] = field(default_factory=dict)  # A table's query, label and doc columns.


@dataclass(frozen=True)
class Wanted:
    """What a command needs from its input, besides the lists."""

    features: Schema | bool = True  # A model's, all that there are, or none.
    labels: bool = True
    training: bool = False  # The columns that only training and its splits use.
    clicks: bool = False  # Positions and propensities, where the input has them.
    numbers: Sequence[str] = ()
    texts: Sequence[str] = ()

    @property
    def schema(self) -> Schema | None:
        return self.features if isinstance(self.features, Schema) else None


@dataclass(frozen=True)
class Coded:
    """A column of text, held as each row's index into the distinct values."""

    codes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Coded":
        """Values are numbered in order of first appearance."""
        numbers: dict[str, int] = {}
        codes = np.fromiter((numbers.setdefault(text, len(numbers)) for text in texts), np.int32)
        return cls(codes, np.array(list(numbers), TEXT))


@dataclass(frozen=True)
class Pairs:
    """Distinct preferences between rows, and how often each was stated."""

    winners: np.ndarray
    losers: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class Rows:
    """Columns in the order of the input."""

    files: Sequence[Path]
    file_rows: Sequence[int]
    schema: Schema
    features: np.ndarray  # float32 [rows, features], NaN where missing
    labels: np.ndarray | None
    queries: Coded
    docs: Callable[[np.ndarray], np.ndarray] | None = None  # The ids of given rows, made on demand.
    keep: np.ndarray | None = None  # The probability with which `ltr sample` kept each row.
    named_queries: bool = True  # False where the input has only list sizes, and ids are running numbers.
    not_finite: int = 0  # How many feature values are missing or infinite.
    categories: Sequence[Coded] = ()  # In the order of `schema.categorical`.
    numbers: Mapping[str, np.ndarray] = field(default_factory=dict)  # Other columns, by role or name.
    texts: Mapping[str, Coded] = field(default_factory=dict)
    preferences: Pairs | None = None

    def __len__(self) -> int:
        return len(self.features)

    @property
    def name(self) -> str:
        more = f" and {len(self.files) - 3} more" if len(self.files) > 3 else ""
        return ", ".join(map(str, self.files[:3])) + more

    def file_of(self, rows: np.ndarray) -> np.ndarray:
        """The index in `files` of each row's file."""
        return np.searchsorted(np.cumsum(self.file_rows), rows, "right")

    def doc_ids(self, rows: np.ndarray) -> np.ndarray:
        """A document with no id goes by its row number, counted from 1."""
        if self.docs is None:
            return (rows + 1).astype(TEXT)
        ids = self.docs(rows)
        unnamed = ids == ""
        ids[unnamed] = (rows[unnamed] + 1).astype(TEXT)
        return ids


@dataclass(frozen=True)
class Dataset:
    """Rows grouped into lists: list i is `rows[offsets[i]:offsets[i + 1]]`.

    Subsets share their source, so a split or a fold copies no features.
    """

    source: Rows
    rows: np.ndarray  # Each document's place in the input.
    offsets: np.ndarray

    @classmethod
    def of(cls, source: Rows) -> "Dataset":
        codes = source.queries.codes
        if (codes[1:] >= codes[:-1]).all():
            lists = np.arange(len(source.queries.values) + 1, dtype=codes.dtype)
            return cls(source, np.arange(len(codes)), codes.searchsorted(lists))
        return cls(source, np.argsort(codes, kind="stable"), offsets_of(np.bincount(codes)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def first_rows(self) -> np.ndarray:
        return self.rows[self.offsets[:-1]]

    @cached_property
    def queries(self) -> np.ndarray:
        return self.source.queries.values[self.source.queries.codes[self.first_rows]]

    @cached_property
    def labels(self) -> np.ndarray:
        """In the order of `rows`."""
        if self.source.labels is None:
            raise InputError(f"{self.source.name}: this needs labels. Name their column in data.label.")
        return self.source.labels[self.rows]

    @cached_property
    def teaches(self) -> np.ndarray:
        """Whether each list has a preference or two different labels, and so an order to learn."""
        starts = self.offsets[:-1]
        if self.source.preferences:
            return np.diff(self.pairs.winners.searchsorted(self.offsets)) > 0
        return np.maximum.reduceat(self.labels, starts) > np.minimum.reduceat(self.labels, starts)

    @cached_property
    def pairs(self) -> Pairs:
        """Between places in `rows`, by rising winner."""
        if not (stated := self.source.preferences):
            raise InputError(f"{self.source.name}: this needs preferences. Name them in data.preferences.")
        places = np.full(len(self.source), -1)
        places[self.rows] = np.arange(len(self.rows))
        order = np.argsort(places[stated.winners], kind="stable")
        order = order[places[stated.winners[order]] >= 0]
        return Pairs(places[stated.winners[order]], places[stated.losers[order]], stated.counts[order])

    @property
    def weights(self) -> np.ndarray:
        column = self.source.numbers.get("weight")
        return np.ones(len(self)) if column is None else column[self.first_rows]

    def is_constant(self, column: np.ndarray) -> np.ndarray:
        """Whether each list has one value in a column of the source."""
        same = column[self.rows] == column[self.first_rows].repeat(self.lengths)
        return np.logical_and.reduceat(same, self.offsets[:-1])

    def of_each_list(self, column: np.ndarray, name: str) -> np.ndarray:
        if not (constant := self.is_constant(column)).all():
            raise InputError(
                f"{self.source.name}: column {name!r} varies within query "
                f"{some(self.queries[~constant][:1])}. It must have one value for each list."
            )
        return column[self.first_rows]

    def has_lists_of(self, other: "Dataset") -> bool:
        columns = ((self.queries, other.queries), (self.rows, other.rows), (self.offsets, other.offsets))
        return all(np.array_equal(*pair) for pair in columns)

    def centered(self, values: np.ndarray) -> np.ndarray:
        """Values in the order of `rows`, less their list's mean."""
        means = (np.add.reduceat(values, self.offsets[:-1]).T / self.lengths).T
        result: np.ndarray = values - means.repeat(self.lengths, 0)
        return result

    def select(self, lists: np.ndarray) -> "Dataset":
        """The lists picked by a mask or by their indices."""
        lengths = self.lengths[lists]
        rows = self.rows[spans(self.offsets[:-1][lists], lengths)]
        return Dataset(self.source, rows, offsets_of(lengths))

    def with_labels(self, labels: np.ndarray) -> "Dataset":
        """The same lists under other labels, which are given in the order of `rows`."""
        column = np.zeros(len(self.source), np.float32)
        column[self.rows] = labels
        return replace(self, source=replace(self.source, labels=column))

    def joined(self, other: "Dataset") -> "Dataset":
        """These lists, then the other's."""
        if other.source is not self.source:
            raise InputError("Here train.refit needs folds that are cut from one pool of files. Drop it.")
        lengths = np.concatenate([self.lengths, other.lengths])
        return Dataset(self.source, np.concatenate([self.rows, other.rows]), offsets_of(lengths))

    def copied(self) -> "Dataset":
        """The same lists, in a source of their own that may be changed."""
        source, rows = self.source, self.rows
        own = Rows(
            source.files[:1],
            [len(rows)],
            source.schema,
            source.features[rows],
            None if source.labels is None else self.labels,
            Coded(source.queries.codes[rows], source.queries.values),
            categories=[Coded(column.codes[rows], column.values) for column in source.categories],
            numbers={name: column[rows] for name, column in source.numbers.items()},
            preferences=self.pairs if source.preferences else None,
        )
        return Dataset(own, np.arange(len(rows)), self.offsets)

    def without_features(self) -> "Dataset":
        """So that the matrix can be freed while the lists live on."""
        nothing = np.empty((len(self.source), 0), np.float32)
        return replace(self, source=replace(self.source, features=nothing))

    def at_most(self, rows: int) -> "Dataset":
        """Lists drawn at random up to about so many rows, the same each time."""
        order = np.random.default_rng(0).permutation(len(self))
        return self.select(np.sort(order[offsets_of(self.lengths[order])[:-1] < rows]))

    def in_input_order(self, values: np.ndarray) -> np.ndarray:
        return values[np.argsort(self.rows, kind="stable")]


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges from each start, joined.

    >>> spans(np.array([7, 2]), np.array([2, 3]))
    array([7, 8, 2, 3, 4])
    """
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def runs_within(offsets: np.ndarray, most_rows: int) -> Iterable[slice]:
    """Cut lists into runs of at most `most_rows` rows. A longer list is a run of its own."""
    start = 0
    while start < len(offsets) - 1:
        end = max(start + 1, int(np.searchsorted(offsets, offsets[start] + most_rows, "right")) - 1)
        yield slice(start, end)
        start = end
