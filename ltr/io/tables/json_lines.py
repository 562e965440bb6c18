"""Tables of one JSON object a line."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.json import ParseOptions, ReadOptions, read_json

from ltr.errors import InputError, ParseError
from ltr.io.streaming import check_line_length
from ltr.io.tables.formats import TextFile


class JsonLines(TextFile):
    """A key that a record lacks is a missing value, so later pieces may bring new columns."""

    fixed_columns = False

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        head = self._head()
        end = head.find(b"\n", 1 << 18) + 1 or len(head)
        try:
            self._sample = self.parse(np.frombuffer(head[:end], np.uint8), ())
        except ParseError as error:
            raise InputError(f"{self.locate(error.row)}: {error}") from None
        self.names = self._sample.column_names

    def pieces(self, names: Collection[str]) -> Iterator[tuple[np.ndarray, float]]:
        return self._windows()

    def parse(self, piece: np.ndarray, names: Collection[str], numeric: Collection[str] = ()) -> pa.Table:
        check_line_length(piece)
        options = ReadOptions(use_threads=False, block_size=len(piece) + 1)
        try:
            # Arrow takes any JSON value for a row, but only objects are rows.
            if not re.match(rb"\s*\{", piece[:4096].tobytes()):
                return self._parse_as_text(piece.tobytes())
            table = read_json(pa.py_buffer(piece), options)
            if dates := [field.name for field in table.schema if pa.types.is_timestamp(field.type)]:
                as_text = ParseOptions(explicit_schema=pa.schema(dict.fromkeys(dates, pa.string())))
                table = read_json(pa.py_buffer(piece), options, as_text).select(table.column_names)
            table.validate(full=True)
            return table
        except pa.ArrowInvalid:
            return self._parse_as_text(piece.tobytes())

    @staticmethod
    def _parse_as_text(piece: bytes) -> pa.Table:
        """Everything as text, for a column that mixes types, or an error with the broken line."""
        records: list[dict[str, Any]] = []
        for row, line in enumerate(filter(bytes.strip, piece.splitlines())):
            try:
                records.append(json.loads(line, parse_float=str, parse_int=str, parse_constant=str) | {})
            except (ValueError, TypeError, RecursionError):
                raise ParseError(row, "this is not one JSON object in UTF-8. Give one a line.") from None
        keys = dict.fromkeys(key for record in records for key in record)
        cells = {key: [record.get(key) for record in records] for key in keys}
        return pa.table({key: [None if cell is None else str(cell) for cell in cells[key]] for key in keys})

    def locate(self, row: int) -> str:
        filled = (number for number, line in enumerate(self._lines(), 1) if line.strip())
        return f"{self.path}:{next(islice(filled, row, None), row + 1)}"

    def sample(self) -> pa.Table:
        return self._sample
