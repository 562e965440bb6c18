"""Copy the sampled rows of tables, with all their columns, and add each row's keep probability."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ltr.columns.cells import is_blank
from ltr.errors import InputError
from ltr.files import extension, writing
from ltr.io.paths import TABLE_FORMATS
from ltr.io.tables.formats import TableFile
from ltr.io.tables.names import KEEP_COLUMN, Header
from ltr.io.write import csv_bytes, escape_formulas, separator_of

SAMPLE_FORMATS = [
    ending for ending, form in TABLE_FORMATS.items() if form in ("delimited", "parquet", "json")
]


def write_table_sample(
    path: Path, files: Sequence[TableFile], roles: Mapping[str, str], keep: np.ndarray
) -> None:
    """`keep` is in input order, with 0 for a row that is dropped."""
    tables, form = _kept_tables(files, roles["query"], keep), TABLE_FORMATS[extension(path)]
    with writing(path) as out:
        if form == "json":
            for table in tables:
                lines = map(_json, table.to_pylist())
                out.write("".join(f"{line}\n" for line in lines).encode())
            return
        if not all(file.fixed_columns for file in files):  # JSON's keys and types may change on any line.
            tables = iter([_unified(list(tables), files)])
        first = next(tables)
        alike = (_with_columns_of(first, table, files) for table in chain([first], tables))
        if form == "parquet":
            with pyarrow.parquet.ParquetWriter(out, first.schema) as writer:
                for table in alike:
                    writer.write_table(table)
            return
        separator = separator_of(path)
        if files[0].separator and extension(files[0].path) == extension(path):
            separator = files[0].separator
        out.write(csv_bytes([first.column_names], separator))
        ids = [Header(first.column_names, path).find(roles.get(role)) for role in ("query", "doc")]
        for table in alike:
            columns = [_csv_cells(table[name], name in ids) for name in table.column_names]
            out.write(csv_bytes(zip(*columns, strict=True), separator))


def _json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def _csv_cells(column: pa.ChunkedArray, is_id: bool) -> Sequence[Any]:
    cells = column.to_pylist()
    if pa.types.is_nested(column.type):
        return [None if cell is None else _json(cell) for cell in cells]
    return escape_formulas(["" if cell is None else str(cell) for cell in cells]) if is_id else cells


def _kept_tables(files: Sequence[TableFile], query: str, keep: np.ndarray) -> Iterator[pa.Table]:
    done = 0
    for file in files:
        for piece, _ in file.pieces(file.names):
            table = file.parse(piece, file.names)
            header = Header(table.column_names, file.path)
            if not len(table):
                continue
            table = table.filter(~is_blank(table[header.need(query, "holds the query ids")]))
            probabilities, done = keep[done : done + len(table)], done + len(table)
            table = table.drop_columns(header.find(KEEP_COLUMN) or [])
            yield table.append_column(KEEP_COLUMN, pa.array(probabilities)).filter(probabilities > 0)


def _unified(tables: list[pa.Table], files: Sequence[TableFile]) -> pa.Table:
    with suppress(pa.ArrowException):
        return pa.concat_tables(tables, promote_options="permissive")
    raise _mismatch(files)


def _with_columns_of(first: pa.Table, table: pa.Table, files: Sequence[TableFile]) -> pa.Table:
    header = Header(table.column_names, files[-1].path)
    if len(header.names) == first.num_columns:
        table = table.select([header.need(name, "the first file has") for name in first.column_names])
        with suppress(pa.ArrowException):
            return table.rename_columns(first.column_names).cast(first.schema)
    raise _mismatch(files)


def _mismatch(files: Sequence[TableFile]) -> InputError:
    cause = "the rows differ in their columns or types, so one table cannot hold them"
    return InputError(f"{files[0].path}: {cause}. Sample each file alone, or write a .jsonl.")
