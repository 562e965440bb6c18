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

from ltr.data.table import name_key
from ltr.errors import InputError, ParseError
from ltr.io.streaming import MAX_LINE_BYTES, check_line_length
from ltr.io.tables.formats import SAMPLE_ROWS, TextFile

_SEPARATORS = ",;\t|"


class Delimited(TextFile):
    def __init__(self, path: Path, query_names: Collection[str]) -> None:
        super().__init__(path)
        self._first = self._head()
        lines = self._first[: 1 << 20].splitlines(keepends=True)[:50]
        # The header is the fullest of the first lines that name a query column, whatever stands above it.
        parses = [(row, mark, _cells(line, mark)) for row, line in enumerate(lines) for mark in _SEPARATORS]
        headers = [parse for parse in parses if any(name_key(cell) in query_names for cell in parse[2])]
        line, self.separator, self.names = max(headers or parses[:4], key=lambda p: sum(map(bool, p[2])))
        if b"\xef\xbf\xbd" not in lines[line] and "\ufffd" in "".join(self.names):
            raise InputError(f"{path}:{line + 1}: this is not UTF-8 text. Save it as UTF-8.")
        self.names = [name or f"Unnamed: {column}" for column, name in enumerate(self.names)]
        self._header_lines, self._header_bytes = line + 1, sum(map(len, lines[: line + 1]))

    def pieces(self, names: Collection[str]) -> Iterator[tuple[np.ndarray, float]]:
        held: list[np.ndarray] = []
        skip, quotes, shares = self._header_bytes, 0, 0.0
        for window, share in self._windows():
            held.append(window[skip:])
            skip, shares = max(skip - len(window), 0), shares + share
            quotes += int(np.count_nonzero(held[-1] == ord('"')))
            # After an odd count the window may end inside a cell. But no cell is longer than a line may be,
            # so beyond that the quote was plain text, as in `5" disk`.
            if quotes % 2 == 0 or sum(map(len, held[1:])) > MAX_LINE_BYTES:
                yield held[0] if len(held) == 1 else np.concatenate(held), shares
                held, quotes, shares = [], 0, 0.0
        if held:
            yield np.concatenate(held), shares

    def parse(self, piece: np.ndarray, names: Collection[str], numeric: Collection[str] = ()) -> pa.Table:
        check_line_length(piece)
        types = {name: pa.float64() if name in numeric else pa.string() for name in names}
        try:
            return self._arrow(piece, types)
        except pa.ArrowInvalid:
            return self._parse_as_text(piece.tobytes(), names)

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
            rows = sum(1 for _ in self._rows(io.StringIO(piece[: error.start].decode() + "?", newline=None)))
            raise ParseError(rows - 1, "this is not UTF-8 text. Save the file as UTF-8.") from None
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
        whole = end and body.count(b'"', 0, end) % 2 == 0
        piece = np.frombuffer(body[:end], np.uint8) if whole else next(self.pieces(self.names))[0]
        return self.parse(piece, self.names)[:SAMPLE_ROWS]


def _cells(line: bytes, separator: str) -> list[str]:
    reader = csv.reader([line.decode(errors="replace")], delimiter=separator, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(reader, [])]
    except csv.Error:
        return []
