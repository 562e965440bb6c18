"""Write scores and small tables in the format that the file's extension names."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ltr.data.dataset import Dataset
from ltr.data.table import Table
from ltr.errors import InputError
from ltr.files import extension, write_bytes, writing
from ltr.io.trec import id_pairs

TABLE_FORMATS = (".csv", ".tsv", ".parquet")
SCORE_FORMATS = (".txt", *TABLE_FORMATS, ".trec")
_BLOCK_CELLS = 1 << 17
_FORMULA = re.compile(r"[=@]|[+-](?!\d+(\.\d+)?\Z)")


def check_format(path: Path, formats: Sequence[str]) -> None:
    if extension(path) not in formats:
        raise InputError(f"{path}: the extension picks the format. End the name in {', '.join(formats)}.")


def write_scores(path: Path, data: Dataset, scores: np.ndarray, ranks: np.ndarray) -> None:
    """Row i is for input row i."""
    if (form := extension(path)) in TABLE_FORMATS:
        return write_rows(path, data, {"score": scores, "rank": ranks.astype(np.int64)})
    if form == ".trec":
        _check_trec_ids(data)
    with writing(path) as file:
        for rows, places in _blocks(data, 1):
            lines = _as_text(scores[places])
            if form == ".trec":
                cells = zip(*_ids(data.table, rows), ranks[places].tolist(), lines, strict=True)
                lines = [f"{query} Q0 {doc} {rank} {score} ltr" for query, doc, rank, score in cells]
            file.write("\n".join([*lines, ""]).encode())


def write_rows(path: Path, data: Dataset, columns: Mapping[str, np.ndarray]) -> None:
    """Each input row's query and document, and then `columns`, which are in list order."""
    names = ["query", "doc", *columns]
    blocks = (
        (_ids(data.table, rows), [column[places] for column in columns.values()])
        for rows, places in _blocks(data, len(columns))
    )
    with writing(path) as file:
        if extension(path) == ".parquet":
            return _write_parquet(file, names, ([*ids, *numbers] for ids, numbers in blocks))
        file.write(csv_bytes([escape_formulas(names)], separator_of(path)))
        for ids, numbers in blocks:
            cells = zip(*map(escape_formulas, ids), *map(_as_text, numbers), strict=True)
            file.write(csv_bytes(cells, separator_of(path)))


def _blocks(data: Dataset, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of input rows, and where each of them is in list order."""
    places, step = np.argsort(data.rows, kind="stable"), max(_BLOCK_CELLS // width, 1)
    for start in range(0, len(places), step):
        yield data.rows[places[start : start + step]], places[start : start + step]


def _as_text(numbers: np.ndarray) -> list[str]:
    """Nine digits give back every float32."""
    return (("%.9g\n" * len(numbers)) % tuple(numbers.tolist())).split()


def _ids(table: Table, rows: np.ndarray) -> tuple[list[str], list[str]]:
    return table.queries.values[table.queries.codes[rows]].tolist(), table.doc_ids(rows).tolist()


def _write_parquet(file: io.BufferedIOBase, names: list[str], row_groups: Iterator[list[object]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    first = pa.table(next(row_groups), names=names)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], (pa.table(columns, names=names) for columns in row_groups)):
            writer.write_table(table)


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
