"""A table of judgments "in this query, the winner beats the loser", matched to the data's rows."""

import logging
from pathlib import Path

import numpy as np

from ltr.config import DataConfig
from ltr.data.table import Coded, Schema, Table
from ltr.errors import InputError
from ltr.feedback import Preferences
from ltr.io.request import Request
from ltr.io.tables.formats import TableFile
from ltr.io.tables.names import Header
from ltr.io.tables.opening import open_table
from ltr.io.tables.reader import read_tables

log = logging.getLogger(__name__)
_SIDES = ("winner", "loser")


def read_preferences(path: Path, table: Table, query: str | None, encoding: str = "utf-8") -> Preferences:
    """One file may serve several data files, so queries that `table` lacks are skipped."""
    file = open_table(path, DataConfig(query=query, encoding=encoding))
    header = Header(file.names, path)
    request = Request(Schema(), labels=False, texts=_SIDES, numbers=["count"] if header.find("count") else [])
    pairs = read_tables([file], DataConfig(query=header.find(query)), request)
    counts = pairs.extras.get("count", np.ones(len(pairs)))
    _refuse(file, ~(np.isfinite(counts) & (counts >= 0)), "the count is not a number of 0 or more. Fix it.")

    queries = pairs.queries.lookup(table.queries.index, -1)[pairs.queries.codes]
    if not (used := (queries >= 0) & (counts > 0)).any():
        remedy = "Use the same ids in both, or name another table in data.preferences."
        raise InputError(f"{path}: none of its queries is in {table.origin}. {remedy}")
    docs = Coded.of(table.doc_ids(np.arange(len(table))).tolist())
    keys = table.queries.codes.astype(np.int64) * len(docs.values) + docs.codes
    order, sides, where = np.argsort(keys), [], f"of its query in {table.origin}"
    for side in _SIDES:
        named = pairs.extras[side].lookup(docs.index, -1)[pairs.extras[side].codes]
        sought = np.where(named < 0, -1, queries * len(docs.values) + named)
        first, end = keys[order].searchsorted(sought), keys[order].searchsorted(sought, "right")
        _refuse(file, used & (end == first), f"the {side} is no document {where}. Use the data's ids.")
        _refuse(file, used & (end > first + 1), f"the {side} names several rows {where}. Give each an id.")
        sides.append(order[first.clip(max=len(order) - 1)])
    _refuse(file, used & (sides[0] == sides[1]), "a document cannot beat itself. Delete the row.")

    log.info(f"{path}: {used.sum():,} of its {len(used):,} judgments are of queries in {table.origin}")
    distinct, repeats = np.unique(sides[0][used] * len(table) + sides[1][used], return_inverse=True)
    winners, losers = np.divmod(distinct, len(table))
    totals = np.bincount(repeats, counts[used]).astype(np.float32)
    return Preferences(table.feedback.labels, winners=winners, losers=losers, counts=totals)


def _refuse(file: TableFile, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        raise InputError(f"{file.locate(int(wrong.argmax()))}: {cause}")
