"""Write scores and small tables in the format that the file's extension names."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ltr.data.dataset import Dataset
from ltr.data.table import Table
from ltr.errors import InputError
from ltr.files import extension, write_bytes, writing
from ltr.io.trec import id_pairs

SCORE_FORMATS = (".txt", ".csv", ".tsv", ".parquet", ".trec")
_BLOCK_ROWS = 65_536
_FORMULA = re.compile(r"[=@]|[+-](?!\d+(\.\d+)?\Z)")


def check_format(path: Path, formats: Sequence[str]) -> None:
    if extension(path) not in formats:
        raise InputError(f"{path}: the extension picks the format. End the name in {', '.join(formats)}.")


def write_scores(path: Path, data: Dataset, scores: np.ndarray, ranks: np.ndarray) -> None:
    """Row i is for input row i. Nine digits give back every float32."""
    scores, ranks = data.in_input_order(scores), data.in_input_order(ranks)
    form, table = extension(path), data.table
    blocks = np.split(np.arange(len(scores)), range(_BLOCK_ROWS, len(scores), _BLOCK_ROWS))
    if form == ".trec":
        _check_trec_ids(data)
    with writing(path) as file:
        if form == ".parquet":
            return _write_parquet(file, ([*_ids(table, rows), scores[rows], ranks[rows]] for rows in blocks))
        if form in (".csv", ".tsv"):
            file.write(csv_bytes([["query", "doc", "score", "rank"]], separator_of(path)))
        for rows in blocks:
            numbers = ("%.9g\n" * len(rows)) % tuple(scores[rows].tolist())
            if form == ".txt":
                file.write(numbers.encode())
                continue
            ids = _ids(table, rows) if form == ".trec" else map(escape_formulas, _ids(table, rows))
            lines = zip(*ids, numbers.split(), ranks[rows].tolist(), strict=True)
            if form == ".trec":
                file.write("".join([f"{q} Q0 {d} {rank} {s} ltr\n" for q, d, s, rank in lines]).encode())
            else:
                file.write(csv_bytes(lines, separator_of(path)))


def _ids(table: Table, rows: np.ndarray) -> tuple[list[str], list[str]]:
    return table.queries.values[table.queries.codes[rows]].tolist(), table.doc_ids(rows).tolist()


def _write_parquet(file: io.BufferedIOBase, row_groups: Iterable[list[object]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    schema = pa.schema({"query": pa.string(), "doc": pa.string(), "score": pa.float32(), "rank": pa.int64()})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for columns in row_groups:
            writer.write_table(pa.table(columns, schema=schema))


def _check_trec_ids(data: Dataset) -> None:
    space = re.compile(r"\s")
    for query, doc in id_pairs(data):
        if space.search(query + doc):
            cause = f"query {query!r} or its document {doc!r} has a space in its id"
            raise InputError(f"{data}: {cause}, which a TREC run cannot hold. Write a .csv instead.")


def write_table(path: Path, key: str, names: Sequence[str], columns: Mapping[str, np.ndarray]) -> None:
    """A row of numbers for each name. NaN is an empty cell."""
    numbers = [np.where(np.isnan(column), "", column.astype(object)) for column in columns.values()]
    rows = [[key, *columns], *zip(escape_formulas(names), *numbers, strict=True)]
    write_bytes(path, csv_bytes(rows, separator_of(path)))


def escape_formulas(texts: Sequence[str]) -> Sequence[str]:
    """An apostrophe keeps a spreadsheet from running text as a formula. The readers drop it again.

    >>> escape_formulas(["=1+1", "-A1", "-12", "a"])
    ["'=1+1", "'-A1", '-12', 'a']
    """
    if {text[:1] for text in texts}.isdisjoint("=+-@"):
        return texts
    return [f"'{text}" if _FORMULA.match(text) else text for text in texts]


def separator_of(path: Path) -> str:
    return "\t" if extension(path) in (".tsv", ".tab") else ","


def csv_bytes(rows: Iterable[Iterable[object]], separator: str) -> bytes:
    lines: list[str] = []
    # The writer quotes a cell only for the line ends that it writes itself, so it writes both.
    csv.writer(SimpleNamespace(write=lines.append), delimiter=separator, lineterminator="\r\n").writerows(
        rows
    )
    return "\n".join([*(line[:-2] for line in lines), ""]).encode()
