"""Table files, as pieces that threads turn into Arrow tables."""

import io
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ltr.errors import InputError, ParseError
from ltr.files import is_compressed, reading
from ltr.io.streaming import MAX_LINE_BYTES, check_line_length, line_windows

SAMPLE_ROWS = 2000


class TableFile(ABC):
    names: list[str]
    fixed_columns = True

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def pieces(self, names: Collection[str]) -> Iterator[tuple[Any, float]]:
        """Raw pieces that hold at least these columns, each with the share of the file that it is."""

    def parse(self, piece: Any, names: Collection[str], numeric: Collection[str] = ()) -> pa.Table:
        """Columns in `numeric` may come as numbers or as text. The others keep the file's own form."""
        return piece

    def locate(self, row: int) -> str:
        """The file and line of a row, counted from 0, for a message."""
        return f"{self.path}, row {row + 1:,}"

    @abstractmethod
    def sample(self) -> pa.Table:
        """The first rows."""


class TextFile(TableFile):
    def _windows(self) -> Iterator[tuple[np.ndarray, float]]:
        size = 0 if is_compressed(self.path) else self.path.stat().st_size
        return ((window, len(window) / size if size else 0) for window in line_windows(self.path))

    def _head(self) -> bytes:
        window = next(line_windows(self.path))
        try:
            check_line_length(window)
        except ParseError as error:
            raise InputError(f"{self.path}:1: {error}") from None
        if b"\0" in window[:4].tobytes():
            raise InputError(f"{self.path}:1: this is not UTF-8 text. Save it as UTF-8.")
        return window.tobytes()

    def _lines(self) -> Iterator[str]:
        with reading(self.path) as file:
            text = io.TextIOWrapper(file, "utf-8-sig", errors="replace")  # type: ignore[type-var]
            yield from iter(lambda: text.readline(MAX_LINE_BYTES), "")


class Parquet(TableFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with reading(path) as file:
            self._source = pa.py_buffer(file.read()) if is_compressed(path) else str(path.resolve())
        self._schema = self._open().schema_arrow
        self.names = self._schema.names

    def _open(self, as_codes: list[str] | None = None) -> pyarrow.parquet.ParquetFile:
        try:
            return pyarrow.parquet.ParquetFile(self._source, read_dictionary=as_codes, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.path}: this is no whole Parquet file ({error}). Export it again.")

    def pieces(self, names: Collection[str], rows: int = 0) -> Iterator[tuple[pa.Table, float]]:
        texts = [field.name for field in self._schema if field.type in (pa.string(), pa.large_string())]
        file = self._open([name for name in texts if name in names])
        try:
            for batch in file.iter_batches(rows or _piece_rows(names), columns=list(names)):
                yield pa.Table.from_batches([batch]), len(batch) / file.metadata.num_rows
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def sample(self) -> pa.Table:
        return next(self.pieces(self.names, SAMPLE_ROWS), [self._schema.empty_table()])[0]


class InMemory(TableFile):
    def __init__(self, name: Path, table: pa.Table) -> None:
        super().__init__(name)
        self._table, self.names = table, table.column_names

    def pieces(self, names: Collection[str]) -> Iterator[tuple[pa.Table, float]]:
        rows = _piece_rows(names)
        for start in range(0, len(self._table), rows):
            yield self._table[start : start + rows], min(rows / len(self._table), 1)

    def sample(self) -> pa.Table:
        return self._table[:SAMPLE_ROWS]


def _piece_rows(names: Collection[str]) -> int:
    return max(SAMPLE_ROWS, (1 << 21) // len(names))
