"""Find the column that holds the query's text, and the short columns that its words match."""

import re
from collections.abc import Mapping

import numpy as np

from ltr.columns.cells import Cells, Column, matches
from ltr.config import DataConfig
from ltr.data.table import Coded, is_id_name, name_key
from ltr.errors import InputError, some
from ltr.io.request import Request
from ltr.io.tables.names import USUAL_NAMES, Header

_WORDS = re.compile(r"[\u2e80-\u9fff]{2}|[^\W\d]{3,}")
_MIN_MATCHING = 0.1  # The share of rows.


def find_query_text(
    header: Header, samples: Mapping[str, Column], query: str, config: DataConfig, request: Request
) -> str | None:
    """Text with one value for each id in `query`: of a usual name, or else the only such prose."""
    if config.query_text != "auto":
        return config.query_text and header.need(config.query_text, "data.query_text names")
    if request.schema:
        return header.find(request.schema.roles.get("query_text"))
    lists, found = Cells(query, samples[query]).encoded().indices.to_numpy(), {}
    for name in header.names:
        is_usual, sample = name_key(name) in USUAL_NAMES["query_text"][0], Cells(name, samples[name])
        if is_id_name(name) or sample.type not in (("text", "free text") if is_usual else ("free text",)):
            continue
        codes = sample.encoded().indices.to_numpy().astype(np.int64)
        count, pairs = len(np.unique(lists)), len(np.unique(lists * len(codes) + codes))
        # Under a usual name, many cells may be left empty or spelt in another way.
        is_per_list = pairs <= ((count + len(codes)) / 2 if is_usual else 1.01 * count)
        has_words = matches(sample.text, r"^[\w.:-]*\d[\w.:-]*$").mean() < 0.5  # Unlike `q17`.
        if is_per_list and has_words and (is_usual or name != query):
            found[name] = is_usual
    usual = [name for name in found if found[name]]
    if len(usual := [name for name in usual if name not in config.ignore] or usual) > 1:
        remedy = "Say which with --set data.query_text=NAME."
        raise InputError(f"{header.file}: {some(usual)} could each be the query's text. {remedy}")
    return next(iter(usual or found), None) if usual or len(found) == 1 else None


def fill_query_text(column: Coded, lists: np.ndarray) -> None:
    """An empty cell takes its list's query, which a spreadsheet may give only once."""
    is_empty = (column.values == "")[column.codes]
    if is_empty.any():
        first = np.full(lists.max() + 1, column.codes[is_empty][0])
        filled, starts = np.unique(lists[~is_empty], return_index=True)
        first[filled] = column.codes[~is_empty][starts]
        column.codes[is_empty] = first[lists[is_empty]]


def matches_query(sample: Cells, query: Column) -> bool:
    """Whether a column too short to be prose, such as a brand or a name, often has a word of the query."""
    if sample.type != "text" or is_id_name(sample.name) or len(query) != len(sample.column):
        return False
    rows = zip(sample.text.to_pylist(), Cells("", query).text.to_pylist(), strict=True)
    shared = [
        not set(_WORDS.findall(own.casefold())).isdisjoint(_WORDS.findall(asked.casefold()))
        for own, asked in rows
    ]
    return bool(np.mean(shared) >= _MIN_MATCHING)
