"""The one sheet of a workbook that holds a table."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa

from ltr.errors import InputError, needing, some
from ltr.files import reading
from ltr.io.tables.formats import InMemory
from ltr.io.tables.header_row import HEAD_ROWS, column_names, header_row, is_number, names_query

# Unless the program logs, Python would print fastexcel's note on every empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class Workbook(InMemory):
    def __init__(self, path: Path, query_names: Collection[str]) -> None:
        with needing("excel"):
            import fastexcel
        with reading(path) as file:
            content = file.read()
        try:
            book = fastexcel.read_excel(content)
            sheet, rows = _data_sheet(path, book, query_names)
            self._header = header_row(rows, query_names)
            names = column_names(rows, self._header, query_names, self.place(path, -1))
            body = _load(book, sheet, skip_rows=self._header + 1, schema_sample_rows=None)
            numbers = _load(book, sheet, skip_rows=self._header + 1, dtypes="float")
        except fastexcel.FastExcelError as error:
            cause = f"this workbook cannot be read ({str(error).splitlines()[0]})"
            raise InputError(f"{path}: {cause}. Save it again, or as CSV.") from None
        columns = list(map(_unrounded, body.columns, numbers.columns, strict=True))
        super().__init__(path, pa.Table.from_arrays(columns, names))

    def place(self, path: Path, row: int) -> str:
        return f"{path}, row {self._header + row + 2:,}"

    def locate(self, row: int) -> str:
        return self.place(self.path, row)


def _load(book: Any, sheet: str, **options: Any) -> pa.RecordBatch:
    return book.load_sheet(sheet, header_row=None, **options).to_arrow()


def _unrounded(column: pa.Array, numbers: pa.Array) -> pa.Array:
    """In a column that also holds text, fastexcel writes numbers with only nine decimals."""
    if column.type != pa.string():
        return column
    cells = [
        repr(number) if number and is_number(text or "") and float(text) != number else text
        for text, number in zip(column.to_pylist(), numbers.to_pylist(), strict=True)
    ]
    return pa.array(cells, pa.string())


def _data_sheet(path: Path, book: Any, query_names: Collection[str]) -> tuple[str, list[list[str]]]:
    """Its name and first rows. Sheets of notes are told apart by having no query column."""
    heads = {}
    for sheet in book.sheet_names:
        if len(head := _load(book, sheet, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")):
            rows = zip(*head.to_pydict().values(), strict=True)
            heads[sheet] = [[(cell or "").strip() for cell in row] for row in rows]
    tables = [sheet for sheet, rows in heads.items() if any(names_query(row, query_names) for row in rows)]
    if len(tables) > 1:
        raise InputError(f"{path}: the sheets {some(tables)} each hold a table. Save each as its own file.")
    if not heads:
        raise InputError(f"{path}: the file holds no rows. Give a header and a row for each document.")
    sheet = tables[0] if tables else max(heads, key=lambda sheet: len(heads[sheet]))
    return sheet, heads[sheet]
