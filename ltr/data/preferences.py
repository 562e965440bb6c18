"""A table of judgments "in this query, the winner beats the loser", matched to the data's rows."""

import logging
from pathlib import Path

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Coded, Pairs, Rows, Wanted
from ltr.data.tables.formats import TableFile
from ltr.data.tables.plan import Header
from ltr.data.tables.reader import open_table, read_tables
from ltr.errors import InputError

log = logging.getLogger(__name__)
_SIDES = ("winner", "loser")


def read_preferences(path: Path, rows: Rows, query: str | None) -> Pairs:
    """One table may serve several data files, so queries that `rows` lacks are passed over."""
    file = open_table(path, DataConfig(query=query))
    header = Header(file.names, path)
    wanted = Wanted(False, labels=False, texts=_SIDES, numbers=["count"] * bool(header.find("count")))
    table = read_tables([file], DataConfig(query=query and header.find(query)), wanted)
    counts = table.numbers.get("count", np.ones(len(table)))
    _refuse(file, ~(np.isfinite(counts) & (counts >= 0)), "the count is not a number of 0 or more. Mend it.")

    queries = _codes_in(table.queries, rows.queries.values)
    if not (used := (queries >= 0) & (counts > 0)).any():
        raise InputError(
            f"{path}: none of its queries is in {rows.name}. Use the same ids in both, "
            "or name another table in data.preferences."
        )
    docs = Coded.of(rows.doc_ids(np.arange(len(rows))).tolist())
    keys = rows.queries.codes.astype(np.int64) * len(docs.values) + docs.codes
    order = np.argsort(keys)
    sides = []
    for side in _SIDES:
        named = _codes_in(table.texts[side], docs.values)
        sought = np.where(named < 0, -1, queries * len(docs.values) + named)
        first, end = keys[order].searchsorted(sought), keys[order].searchsorted(sought, "right")
        where = f"of its query in {rows.name}"
        _refuse(file, used & (end == first), f"the {side} is no document {where}. Use the data's ids.")
        _refuse(file, used & (end > first + 1), f"the {side} names several rows {where}. Give each an id.")
        sides.append(order[first.clip(max=len(order) - 1)])
    _refuse(file, used & (sides[0] == sides[1]), "a document cannot beat itself. Delete the row.")

    log.info(f"{path}: {used.sum():,} of its {len(used):,} judgments are of queries in {rows.name}")
    distinct, repeats = np.unique(sides[0][used] * len(rows) + sides[1][used], return_inverse=True)
    return Pairs(*np.divmod(distinct, len(rows)), np.bincount(repeats, counts[used]).astype(np.float32))


def _codes_in(column: Coded, values: np.ndarray) -> np.ndarray:
    """Each row's index into `values`, or -1."""
    places = {value: place for place, value in enumerate(values.tolist())}
    return np.array([places.get(value, -1) for value in column.values.tolist()], np.int64)[column.codes]


def _refuse(file: TableFile, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        raise InputError(f"{file.place(int(wrong.argmax()))}: {cause}")
