"""Each kind of table file, as pieces that threads turn into Arrow tables."""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from ltr.data.streaming import MAX_LINE_BYTES, PieceFault, check_line_length, line_windows
from ltr.data.tables.names import name_key
from ltr.errors import InputError
from ltr.files import is_compressed, reading

SAMPLE_ROWS = 2000
_SEPARATORS = ",;\t|"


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

    def place(self, row: int) -> str:
        """Where a row, counted from 0, stands for the user."""
        return f"{self.path}, row {row + 1:,}"

    @abstractmethod
    def sample(self) -> pa.Table:
        """The first rows."""


class _TextFile(TableFile):
    def _windows(self) -> Iterator[tuple[np.ndarray, float]]:
        size = 0 if is_compressed(self.path) else self.path.stat().st_size
        return ((window, len(window) / size if size else 0) for window in line_windows(self.path))

    def _head(self) -> bytes:
        window = next(line_windows(self.path))
        try:
            check_line_length(window)
        except PieceFault as fault:
            raise InputError(f"{self.path}:1: {fault}") from None
        if b"\0" in window[:4].tobytes():
            raise InputError(f"{self.path}:1: this is not UTF-8 text. Save it as UTF-8.")
        return window.tobytes()

    def _lines(self) -> Iterator[str]:
        with reading(self.path) as file:
            text = io.TextIOWrapper(file, "utf-8-sig", errors="replace")  # type: ignore[type-var]
            yield from iter(lambda: text.readline(MAX_LINE_BYTES), "")


class Delimited(_TextFile):
    def __init__(self, path: Path, query_names: Collection[str]) -> None:
        super().__init__(path)
        self._first = self._head()
        lines = self._first[: 1 << 20].splitlines(keepends=True)[:50]
        # The header is the fullest of the first lines that name a query column, whatever stands above it.
        readings = [
            (place, mark, _cells(line, mark)) for place, line in enumerate(lines) for mark in _SEPARATORS
        ]
        headers = [found for found in readings if any(name_key(cell) in query_names for cell in found[2])]
        line, self.separator, self.names = max(
            headers or readings[:4], key=lambda found: sum(map(bool, found[2]))
        )
        if b"\xef\xbf\xbd" not in lines[line] and "\ufffd" in "".join(self.names):
            raise InputError(f"{path}:{line + 1}: this is not UTF-8 text. Save it as UTF-8.")
        self.names = [name or f"Unnamed: {column}" for column, name in enumerate(self.names)]
        self._header_lines, self._header_bytes = line + 1, sum(map(len, lines[: line + 1]))

    def pieces(self, names: Collection[str]) -> Iterator[tuple[np.ndarray, float]]:
        held: list[np.ndarray] = []
        skip, quotes, shares = self._header_bytes, 0, 0.0
        for window, share in self._windows():
            held.append(window[skip:])
            skip, quotes, shares = (
                max(skip - len(window), 0),
                quotes + np.count_nonzero(held[-1] == ord('"')),
                shares + share,
            )
            if quotes % 2 == 0:  # Otherwise the window may end inside a quoted cell.
                yield held[0] if len(held) == 1 else np.concatenate(held), shares
                held, shares = [], 0.0
        if held:
            yield np.concatenate(held), shares

    def parse(self, piece: np.ndarray, names: Collection[str], numeric: Collection[str] = ()) -> pa.Table:
        check_line_length(piece)
        try:
            return self._arrow(
                piece, {name: pa.float64() if name in numeric else pa.string() for name in names}
            )
        except pa.ArrowInvalid:
            return self._parse_with_care(piece.tobytes(), names)

    def _parse_with_care(self, piece: bytes, names: Collection[str]) -> pa.Table:
        """Everything as text, and the place of a row that does not fit."""
        misfits: list[Any] = []

        def on_misfit(row: Any) -> str:
            misfits.append(row)
            return "error" if row.text.strip(self.separator + " \t") else "skip"

        try:
            piece.decode()
            return self._arrow(piece + b"\n", dict.fromkeys(names, pa.string()), on_misfit)
        except UnicodeDecodeError as error:
            rows = sum(1 for _ in self._rows(io.StringIO(piece[: error.start].decode() + "?", newline=None)))
            raise PieceFault(rows - 1, "this is not UTF-8 text. Save the file as UTF-8.") from None
        except pa.ArrowInvalid as error:
            if not misfits:
                raise PieceFault(
                    0, f"the rows from here cannot be read ({error}). Check the quotes."
                ) from None
            raise PieceFault(
                misfits[-1].number - len(misfits),
                f"the row has {misfits[-1].actual_columns} cells, but the header has {len(self.names)}. "
                f"Mend it, and put quotes round any text that holds {self.separator!r}.",
            ) from None

    def _arrow(self, piece: np.ndarray | bytes, types: dict[str, Any], on_misfit: Any = None) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.py_buffer(piece),
            pyarrow.csv.ReadOptions(
                column_names=self.names, use_threads=False, block_size=min(len(piece) + 1, 1 << 30)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, invalid_row_handler=on_misfit
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=["", "NULL", "NA"]
            ),
        )

    def _rows(self, lines: Iterator[str]) -> Iterator[int]:
        """The first line of each row that `parse` counts."""
        reader, line = csv.reader((text[:100_000] for text in lines), delimiter=self.separator), 1
        try:
            for cells in reader:
                if len(cells) == len(self.names) or "".join(cells).strip():
                    yield line
                line = reader.line_num + 1
        except csv.Error:
            yield line

    def place(self, row: int) -> str:
        lines = self._rows(islice(self._lines(), self._header_lines, None))
        return f"{self.path}:{self._header_lines + next(islice(lines, row, None), row + 1)}"

    def sample(self) -> pa.Table:
        body = self._first[self._header_bytes :]
        end = body.find(b"\n", 1 << 18) + 1
        whole = end and body.count(b'"', 0, end) % 2 == 0
        piece = np.frombuffer(body[:end], np.uint8) if whole else next(self.pieces(self.names))[0]
        return self.parse(piece, self.names)[:SAMPLE_ROWS]


def _cells(line: bytes, separator: str) -> list[str]:
    try:
        cells = next(
            csv.reader([line.decode(errors="replace")], delimiter=separator, skipinitialspace=True), []
        )
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


class JsonLines(_TextFile):
    """A key that a record lacks is a missing value, so later pieces may bring new columns."""

    fixed_columns = False

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        head = self._head()
        try:
            self._sample = self.parse(
                np.frombuffer(head[: head.find(b"\n", 1 << 18) + 1 or None], np.uint8), ()
            )
        except PieceFault as fault:
            raise InputError(f"{self.place(fault.place)}: {fault}") from None
        self.names = self._sample.column_names

    def pieces(self, names: Collection[str]) -> Iterator[tuple[np.ndarray, float]]:
        return self._windows()

    def parse(self, piece: np.ndarray, names: Collection[str], numeric: Collection[str] = ()) -> pa.Table:
        check_line_length(piece)
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(piece) + 1)
        try:
            # Arrow takes any JSON value for a row, but only objects are rows.
            if not re.match(rb"\s*\{", piece[:4096].tobytes()):
                return self._parse_with_care(piece.tobytes())
            table = pyarrow.json.read_json(pa.py_buffer(piece), options)
            if dates := [
                (field.name, pa.string()) for field in table.schema if pa.types.is_timestamp(field.type)
            ]:
                as_text = pyarrow.json.ParseOptions(explicit_schema=pa.schema(dates))
                table = pyarrow.json.read_json(pa.py_buffer(piece), options, as_text).select(
                    table.column_names
                )
            table.validate(full=True)
            return table
        except pa.ArrowInvalid:
            return self._parse_with_care(piece.tobytes())

    @staticmethod
    def _parse_with_care(piece: bytes) -> pa.Table:
        """Everything as text, for a column that mixes kinds, and the place of a broken line."""
        records: list[dict[str, Any]] = []
        for line in filter(bytes.strip, piece.splitlines()):
            try:
                records.append(json.loads(line, parse_float=str, parse_int=str, parse_constant=str) | {})
            except (ValueError, TypeError, RecursionError):
                raise PieceFault(
                    len(records), "this is not one JSON object in UTF-8. Give one a line."
                ) from None
        keys = dict.fromkeys(key for record in records for key in record)
        cells = {key: [record.get(key) for record in records] for key in keys}
        return pa.table({key: [None if cell is None else str(cell) for cell in cells[key]] for key in keys})

    def place(self, row: int) -> str:
        filled = (number for number, line in enumerate(self._lines(), 1) if line.strip())
        return f"{self.path}:{next(islice(filled, row, None), row + 1)}"

    def sample(self) -> pa.Table:
        return self._sample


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
