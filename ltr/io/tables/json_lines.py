"""Tables in JSON: one object a line, or one document."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.json import ParseOptions, ReadOptions, read_json

from ltr.errors import InputError, ParseError
from ltr.files import reading
from ltr.io.streaming import check_line_length
from ltr.io.tables.formats import NOT_UTF8, SAMPLE_ROWS, TableFile, TextFile

Record = dict[str, Any]


def open_json(path: Path, encoding: str) -> TableFile:
    with reading(path, encoding) as file:
        start = file.read(1 << 20).removeprefix(b"\xef\xbb\xbf")
    # In one document, a comma would stand between two objects.
    is_document = re.match(rb'\s*(\[|\{\s*"[^"]*"\s*:\s*[{[])', start) and not re.search(
        rb"\}\s*\n\s*\{", start
    )
    return JsonDocument(path, encoding) if is_document else JsonLines(path, encoding)


class JsonLines(TextFile):
    """A key that a record lacks is a missing value, so later pieces may bring new columns."""

    fixed_columns = False

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path, encoding)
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
            if "timestamp[" in str(table.schema.types):  # Arrow also takes text in lists for times.
                return self._parse_as_text(piece.tobytes())
            table.validate(full=True)
            return table
        except pa.ArrowInvalid:
            return self._parse_as_text(piece.tobytes())

    @staticmethod
    def _parse_as_text(piece: bytes) -> pa.Table:
        """Text for all but lists and objects, as a column mixes types, or an error with the broken line."""
        records: list[Record] = []
        for row, line in enumerate(filter(bytes.strip, piece.splitlines())):
            try:
                text = line.decode()
                record = json.loads(text, parse_float=str, parse_int=str, object_pairs_hook=_record) | {}
                if nested := [key for key, cell in record.items() if isinstance(cell, list | dict)]:
                    typed = json.loads(text)
                    record |= {key: typed[key] for key in nested}
                records.append(record)
            except UnicodeDecodeError:
                raise ParseError(row, NOT_UTF8) from None
            except ParseError as error:
                raise ParseError(row, str(error)) from None
            except ValueError, TypeError, RecursionError:
                raise ParseError(row, "this is not one JSON object. Give one a line.") from None
        keys = dict.fromkeys(key for record in records for key in record)
        try:
            return pa.table({key: _column([record.get(key) for record in records]) for key in keys})
        except UnicodeEncodeError as error:
            raise ParseError(
                0, f"from here on, {error.object[:60]!r} has half a character. Fix it."
            ) from None

    def locate(self, row: int) -> str:
        filled = (number for number, line in enumerate(self._lines(), 1) if line.strip())
        return f"{self.path}:{next(islice(filled, row, None), row + 1)}"

    def sample(self) -> pa.Table:
        return self._sample


class JsonDocument(JsonLines):
    """An array of records, or a frame as pandas writes it. Its rows are read as JSON Lines."""

    def __init__(self, path: Path, encoding: str) -> None:
        with reading(path, encoding) as file:
            content = file.read()
        try:
            document = json.loads(content.decode("utf-8-sig"), object_pairs_hook=_record)
            self._rows = [json.dumps(record) + "\n" for record in _records(document)]
        except UnicodeDecodeError:
            raise InputError(f"{path}: {NOT_UTF8}") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: this is not JSON ({error.msg}). Fix it.") from None
        except ParseError as error:
            raise InputError(f"{path}: {error}") from None
        except ValueError, TypeError, RecursionError:
            raise InputError(f"{path}: this JSON is no table. Give an array with an object a row.") from None
        super().__init__(path, encoding)

    def _windows(self) -> Iterator[tuple[np.ndarray, float]]:
        for start in range(0, len(self._rows) or 1, SAMPLE_ROWS):
            rows = self._rows[start : start + SAMPLE_ROWS]
            yield np.frombuffer("".join(rows).encode(), np.uint8), len(rows) / (len(self._rows) or 1)

    def locate(self, row: int) -> str:
        return TableFile.locate(self, row)


def _records(document: Any) -> list[Record]:
    """The rows of any of pandas' orients that has the columns' names."""
    if isinstance(document, list):
        return [record | {} for record in document]
    if isinstance(rows := document.get("data"), list):
        names = document.get("columns")
        return [dict(zip(names, row, strict=True)) for row in rows] if names else _records(rows)
    if all(isinstance(column, list) for column in document.values()):
        return [dict(zip(document, row, strict=True)) for row in zip(*document.values(), strict=True)]
    if not all(isinstance(column, dict) for column in document.values()):
        return [document]
    if all(key.isdigit() for key in document):
        return list(document.values())
    index = dict.fromkeys(key for column in document.values() for key in column)
    return [{name: column.get(key) for name, column in document.items()} for key in index]


def _record(pairs: list[tuple[str, Any]]) -> Record:
    if len(record := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ParseError(0, f"an object has the key {max(keys, key=keys.count)!r} twice. Keep one.")
    return record


def _column(cells: list[Any]) -> pa.Array:
    """Lists and objects stay as they are if they are all alike, and otherwise become JSON text."""
    if all(cell is None or isinstance(cell, list | dict) for cell in cells):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    texts = [cell if isinstance(cell, str | None) else json.dumps(cell, ensure_ascii=False) for cell in cells]
    return pa.array(texts, pa.string())
