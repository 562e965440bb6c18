"""Any tool's scores: one number a line, a TREC run, or a table such as `ltr predict` writes."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.data.table import NUMERIC, TEXT, Block, Coded, Origin, Schema, Table
from ltr.errors import InputError
from ltr.files import extension, reading
from ltr.io.numbers import read_numbers
from ltr.io.paths import TABLE_FORMATS, format_of
from ltr.io.request import Request
from ltr.io.trec import Values, match_scores, read_run, run_scores


def read_scores(path: Path, data: Dataset) -> np.ndarray:
    """The scores in list order."""
    form = _form(path)
    if form == "numbers":
        return read_numbers(path, "a score", lambda scores: ~np.isnan(scores), len(data.table))[data.rows]
    if form == "run":
        return read_run(path, data)
    table = _read_table(path)
    if _ids(table) == _ids(data.table):  # Row for row, even a document that a list repeats is matched.
        return table.extras["score"][data.rows]
    return match_scores(path, _by_id(path, table), data)


def read_ranking(path: Path) -> tuple[Dataset, np.ndarray]:
    """The lists that a run ranks, without features or labels, and their scores."""
    form = _form(path)
    if form == "numbers":
        raise InputError(f"{path}: it names no queries or documents. Pass --data FILE, or give a TREC run.")
    scored = run_scores(path) if form == "run" else _by_id(path, _read_table(path))
    queries = Coded.of(query for query, docs in scored.items() for _ in docs)
    ids = np.array([doc for docs in scored.values() for doc in docs], TEXT)
    blocks = {NUMERIC: Block(np.empty((len(ids), 0), np.float32))}
    table = Table(Origin([path], [len(ids)]), Schema(), blocks, queries, docs=ids.take)
    return Dataset.of(table), np.array([score for docs in scored.values() for score in docs.values()])


def _form(path: Path) -> str:
    # A run's first query id may start with a brace, so only its extension makes a file JSON.
    if format_of(path) in ("parquet", "feather", "workbook") or TABLE_FORMATS.get(extension(path)) == "json":
        return "table"
    with reading(path) as file:
        line = next((line for line in file if line.strip() and not line.startswith(b"#")), b"")
    fields, cells = line.split(), re.split(rb"[,;\t]", line.strip().lower().replace(b'"', b""))
    if b"score" in cells and len(cells) > 2 and len(fields) != 3 and not any(map(bytes.isdigit, cells)):
        return "table"
    return "run" if extension(path) == ".trec" or len(fields) > 2 else "numbers"


def _read_table(path: Path) -> Table:
    from ltr.io.tables.names import Header
    from ltr.io.tables.opening import open_table
    from ltr.io.tables.reader import read_tables

    file = open_table(path, DataConfig())
    header = Header(file.names, path)
    is_ours = header.find("query") and header.find("doc")
    config = DataConfig(query="query", doc="doc") if is_ours else DataConfig()
    table = read_tables([file], config, Request(Schema(), labels=False, numbers=["score"]))
    if table.docs is None:
        raise InputError(f"{path}: no column holds document ids to match the scores by. Call one `doc`.")
    return table


def _ids(table: Table) -> tuple[list[str], list[str]]:
    return table.queries.values[table.queries.codes].tolist(), table.doc_ids(np.arange(len(table))).tolist()


def _by_id(path: Path, table: Table) -> Values:
    scored: Values = defaultdict(dict)
    for query, doc, score in zip(*_ids(table), table.extras["score"].tolist(), strict=True):
        if scored[query].setdefault(doc, score) != score:
            raise InputError(f"{path}: document {doc!r} of query {query!r} has a second score. Keep one.")
    return scored
