"""What every reader yields: columns in the input's order. Nothing after a reader knows the file's format."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ltr.data.sharding import Shard, ShardedMatrix
from ltr.errors import InputError, Question, suggestion
from ltr.feedback import Grades
from ltr.registry import KINDS

TEXT = np.dtypes.StringDType()
MAX_FEATURES = 10_000
NUMERIC = "numeric"  # The kind that LETOR text and plain matrices hold.


@lru_cache(4096)
def name_key(name: str) -> str:
    """`Query ID`, `query_id` and `queryId` are one name."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def is_id_name(name: str) -> bool:
    return bool(re.search(r"(?i:(^|[\W_])(id|uuid|guid)|^docno|^[qu]id)$|[a-z]I[dD]$", name.strip()))


def mixed(numbers: np.ndarray) -> np.ndarray:
    """A quick hash of each uint64."""
    numbers = (numbers ^ numbers >> np.uint64(31)) * np.uint64(0x9E37_79B9_7F4A_7C15)
    return numbers ^ numbers >> np.uint64(29)


@dataclass(frozen=True)
class Schema:
    """The input that a model takes."""

    columns: Mapping[str, str] = field(default_factory=dict)  # The kind of each feature column, by name.
    roles: Mapping[str, str] = field(default_factory=dict)  # The names of the query, label and doc columns.
    first_index: int | None = None  # The LETOR index of the first column.
    widths: Mapping[str, int] = field(default_factory=dict)  # The length of each column of vectors.
    left_out: Sequence[str] | None = None  # The columns that training saw and did not use, if that is known.
    linear_gain: bool = False  # Whether training took the labels themselves for the gains.

    def names(self, kind: str = NUMERIC) -> list[str]:
        return [name for name, own in self.columns.items() if own == kind]

    def directions(self, monotone: Mapping[str, str]) -> list[int]:
        """For each numeric column, 1 or -1 if `model.monotone` constrains it, and otherwise 0."""
        columns, directions = {name_key(name): name for name in self.columns}, dict.fromkeys(self.names(), 0)
        for written, direction in monotone.items():
            if not (name := written if written in self.columns else columns.get(name_key(written))):
                raise InputError(
                    f"model.monotone: {written!r} is no feature. {suggestion(written, self.columns)}"
                )
            if name not in directions:
                cause = f"{name!r} is a {self.columns[name]} column, and only numbers have a direction"
                raise InputError(f"model.monotone: {cause}. Remove it, or give it as a plain number.")
            directions[name] = 1 if direction == "increasing" else -1
        return list(directions.values())

    def width(self, kind: str) -> int:
        """Of that kind's block of cells."""
        return sum(self.widths.get(name, 1) for name in self.names(kind))

    def by_kind(self) -> dict[str, list[str]]:
        """The names of each kind in use. The numeric kind is always there, even if it has none."""
        return {kind: names for kind in KINDS if (names := self.names(kind)) or kind == NUMERIC}


@dataclass(frozen=True)
class Coded:
    """A dictionary-encoded column: each row's index into the distinct values."""

    codes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str]) -> Coded:
        """Values are numbered in order of first appearance."""
        numbers: dict[str, int] = {}
        codes = np.fromiter((numbers.setdefault(text, len(numbers)) for text in texts), np.int32)
        return cls(codes, np.array(list(numbers), TEXT))

    def lookup(self, index: Mapping[str, int], default: int) -> np.ndarray:
        """For each distinct value, its number in `index`."""
        return np.array([index.get(value, default) for value in self.values.tolist()], np.int64)

    @property
    def index(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self.values.tolist())}


@dataclass(frozen=True)
class Block:
    """The feature columns of one kind: numbers with NaN for missing, or codes into a dictionary each."""

    cells: Any  # [rows, columns]: an array, or under `torchrun` perhaps a `ShardedMatrix`.
    dictionaries: Sequence[np.ndarray] = ()

    @classmethod
    def of(cls, columns: Sequence[Coded]) -> Block:
        return cls(np.stack([column.codes for column in columns]).T, [column.values for column in columns])

    @classmethod
    def sharded(cls, local: np.ndarray, shard: Shard) -> Block:
        if shard.rows is None:
            return cls(local)
        block, (by_row, by_column) = cls(ShardedMatrix(local, shard)), cls(local).sums
        # Summed now, since only rank 0 checks a run's data, and it cannot gather alone.
        by_column = np.sum(shard.group.all_gather(by_column), 0, by_column.dtype)
        vars(block)["sums"] = shard.whole(by_row), by_column
        return block

    @cached_property
    def sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the cells' bits, by row and by column: quick checksums."""
        bits = self.cells.view(f"u{self.cells.itemsize}")
        return bits.sum(1, np.uint64), bits.sum(0, bits.dtype)

    def coded(self) -> list[Coded]:
        return [Coded(self.cells[:, index], values) for index, values in enumerate(self.dictionaries)]


@dataclass(frozen=True)
class Origin:
    """Where the rows came from. It prints as the files' names."""

    files: Sequence[Path]
    file_rows: Sequence[int]
    has_query_ids: bool = True  # False where the input gives only list sizes, and ids are running numbers.
    roles: Mapping[str, str] = field(default_factory=dict)  # The column that each role was read from.
    left_out: Mapping[str, str] = field(default_factory=dict)  # The reason for each unused column.
    questions: Sequence[Question] = ()  # What the reader had to guess.

    def __str__(self) -> str:
        more = f" and {len(self.files) - 3} more" if len(self.files) > 3 else ""
        return ", ".join(map(str, self.files[:3])) + more

    def file_of(self, rows: np.ndarray) -> np.ndarray:
        """The index in `files` of each row's file."""
        return np.searchsorted(np.cumsum(self.file_rows), rows, "right")


@dataclass(frozen=True)
class Table:
    origin: Origin
    schema: Schema
    blocks: Mapping[str, Block]  # By kind, as in `schema.by_kind()`.
    queries: Coded
    feedback: Grades = field(default_factory=Grades)
    docs: Callable[[np.ndarray], np.ndarray] | None = None  # The ids of given rows, made on demand.
    weights: np.ndarray | None = None
    keep: np.ndarray | None = None  # The probability with which `ltr sample` kept each row.
    extras: Mapping[str, Any] = field(default_factory=dict)  # Other columns by name, as numbers or `Coded`.
    shard: Shard = field(default_factory=Shard)

    def __len__(self) -> int:
        return len(self.queries.codes)

    @cached_property
    def local(self) -> Table:
        """The features of the rows that this process holds, as a table of their own."""

        def held(cells: Any) -> np.ndarray:
            return cells.local if isinstance(cells, ShardedMatrix) else self.shard.local(cells)

        blocks = {kind: replace(block, cells=held(block.cells)) for kind, block in self.blocks.items()}
        return Table(self.origin, self.schema, blocks, Coded(held(self.queries.codes), self.queries.values))

    @property
    def features(self) -> np.ndarray:
        """The numeric columns, as float32 `[rows, columns]`."""
        return self.blocks[NUMERIC].cells

    def columns(self) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
        """Each feature column's name, a view of its cells (a matrix for vectors), and any dictionary."""
        for kind, block in self.blocks.items():
            start = 0
            for index, name in enumerate(self.schema.names(kind)):
                width = self.schema.widths.get(name)
                cells = block.cells[:, slice(start, start + width) if width else start]
                start = start + (width or 1)
                yield name, cells, block.dictionaries[index] if block.dictionaries else None

    def cells_as_text(self, rows: np.ndarray) -> dict[str, list[str]]:
        """These rows' features, for people to read."""
        texts = {}
        for name, cells, dictionary in self.columns():
            if dictionary is not None:
                texts[name] = [
                    re.sub(r"[\x00-\x1f]+", " ", each).strip() for each in dictionary[cells[rows]].tolist()
                ]
            elif cells.ndim > 1:
                texts[name] = ["(vector)"] * len(rows)
            else:
                is_time = self.schema.columns[name] == "times"
                form = (lambda each: str(np.datetime64(int(each), "s"))) if is_time else "{:.6g}".format
                texts[name] = ["" if np.isnan(each) else form(each) for each in cells[rows]]
        return texts

    def doc_codes(self) -> np.ndarray:
        """A number for each row's document."""
        for name, cells, dictionary in self.columns():
            if name == self.schema.roles.get("doc") and dictionary is not None:
                return cells
        return Coded.of(self.doc_ids(np.arange(len(self))).tolist()).codes

    def with_labels(self, labels: np.ndarray) -> Table:
        return replace(self, feedback=replace(self.feedback, labels=labels))

    def doc_ids(self, rows: np.ndarray) -> np.ndarray:
        """A document with no id goes by its row number, counted from 1."""
        ids = self.docs(rows) if self.docs else np.full(len(rows), "", TEXT)
        unnamed = ids == ""
        ids[unnamed] = (rows[unnamed] + 1).astype(TEXT)
        return ids
