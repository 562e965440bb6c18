"""CSV and its kin, whatever the separator."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from ltr.errors import InputError, ParseError
from ltr.io.streaming import MAX_LINE_BYTES, check_line_length
from ltr.io.tables.formats import NOT_UTF8, SAMPLE_ROWS, TextFile
from ltr.io.tables.header_row import HEAD_ROWS, column_names, header_rank, header_row
from ltr.io.tables.quotes import ends_in_cell, stray_quote

_SEPARATORS = ",;\t|"


class Delimited(TextFile):
    separator: str

    def __init__(self, path: Path, query_names: Collection[str], encoding: str = "utf-8") -> None:
        super().__init__(path, encoding)
        self._first = self._head()
        lines = self._first[: 1 << 20].splitlines(keepends=True)[:HEAD_ROWS]
        parses = {mark: [_cells(line, mark) for line in lines] for mark in _SEPARATORS}
        headers = {mark: header_row(rows, query_names) for mark, rows in parses.items()}
        self.separator = max(parses, key=lambda mark: header_rank(parses[mark][headers[mark]], query_names))
        line = headers[self.separator]
        self.names = column_names(parses[self.separator], line, query_names, f"{path}:{line + 1}")
        if b"\xef\xbf\xbd" not in lines[line] and "\ufffd" in "".join(self.names):
            raise InputError(f"{path}:{line + 1}: {NOT_UTF8}")
        self._header_lines, self._header_bytes = line + 1, sum(map(len, lines[: line + 1]))

    def pieces(self, names: Collection[str]) -> Iterator[tuple[np.ndarray, float]]:
        held, skip, shares = np.empty(0, np.uint8), self._header_bytes, 0.0
        for window, share in self._windows():
            piece = np.concatenate([held, window[skip:]]) if len(held) else window[skip:]
            skip, shares = max(skip - len(window), 0), shares + share
            # No cell is longer than a line may be, so beyond that `parse` refuses its quote.
            if len(held) <= MAX_LINE_BYTES and ends_in_cell(piece, self.separator):
                held = piece
            else:
                yield piece, shares
                held, shares = held[:0].copy(), 0.0
        if len(held):
            yield held, shares

    def parse(self, piece: np.ndarray, names: Collection[str], numeric: Collection[str] = ()) -> pa.Table:
        check_line_length(piece)
        types = {name: pa.float64() if name in numeric else pa.string() for name in names}
        try:
            table = self._arrow(piece, types)
        except pa.ArrowInvalid:
            self._check_quotes(piece)
            return self._parse_as_text(piece.tobytes(), names)
        if len(table) != np.count_nonzero(piece == ord("\n")):
            self._check_quotes(piece)
        return table

    def _check_quotes(self, piece: np.ndarray) -> None:
        if (at := stray_quote(piece, self.separator, len(self.names))) is not None:
            cause = "a quote opens a cell here, and does not close before the next row."
            remedy = 'Remove it, or write the cell with its own quotes doubled, as in """Heroes".'
            raise ParseError(self._row_after(piece[:at].tobytes()), f"{cause} {remedy}")

    def _row_after(self, text: bytes) -> int:
        """The row in which a piece's first bytes end."""
        return sum(1 for _ in self._rows(io.StringIO(text.decode(errors="replace") + "?", newline=None))) - 1

    def _parse_as_text(self, piece: bytes, names: Collection[str]) -> pa.Table:
        """Everything as text, or an error with the row that does not fit the header."""
        bad_rows: list[Any] = []

        def on_bad_row(row: Any) -> str:
            bad_rows.append(row)
            return "error" if row.text.strip(self.separator + " \t") else "skip"

        try:
            piece.decode()
            return self._arrow(piece + b"\n", dict.fromkeys(names, pa.string()), on_bad_row)
        except UnicodeDecodeError as error:
            raise ParseError(self._row_after(piece[: error.start]), NOT_UTF8) from None
        except pa.ArrowInvalid as error:
            if not bad_rows:
                cause = f"the rows from here cannot be read ({error}). Check the quotes."
                raise ParseError(0, cause) from None
            cause = f"the row has {bad_rows[-1].actual_columns} cells, but the header has {len(self.names)}."
            remedy = f"Fix it, and put quotes round any text that holds {self.separator!r}."
            raise ParseError(bad_rows[-1].number - len(bad_rows), f"{cause} {remedy}") from None

    def _arrow(self, piece: np.ndarray | bytes, types: dict[str, Any], handler: Any = None) -> pa.Table:
        block_size = min(len(piece) + 1, 1 << 30)
        read = ReadOptions(column_names=self.names, use_threads=False, block_size=block_size)
        parse = ParseOptions(delimiter=self.separator, newlines_in_values=True, invalid_row_handler=handler)
        nulls = ["", "NULL", "NA"]
        convert = ConvertOptions(column_types=types, include_columns=list(types), null_values=nulls)
        return read_csv(pa.py_buffer(piece), read, parse, convert)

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

    def locate(self, row: int) -> str:
        lines = self._rows(islice(self._lines(), self._header_lines, None))
        return f"{self.path}:{self._header_lines + next(islice(lines, row, None), row + 1)}"

    def sample(self) -> pa.Table:
        body = self._first[self._header_bytes :]
        end = body.find(b"\n", 1 << 18) + 1
        piece = np.frombuffer(body[:end], np.uint8)
        if not end or ends_in_cell(piece, self.separator):
            piece = next(self.pieces(self.names))[0]
        return self.parse(piece, self.names)[:SAMPLE_ROWS]


def _cells(line: bytes, separator: str) -> list[str]:
    reader = csv.reader([line.decode(errors="replace")], delimiter=separator, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(reader, [])]
    except csv.Error:
        return []
