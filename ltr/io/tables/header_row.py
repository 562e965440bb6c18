"""Find the header among the first rows of a table."""

import re
from collections.abc import Collection, Sequence

from ltr.data.table import name_key
from ltr.errors import InputError

HEAD_ROWS = 50
Row = Sequence[str]


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?", cell.strip()))


def names_query(row: Row, query_names: Collection[str]) -> bool:
    return any(name_key(cell) in query_names for cell in row)


def header_rank(row: Row, query_names: Collection[str]) -> tuple[bool, int]:
    """The header is the first of the widest rows that name a query column, whatever stands above it.

    Width reaches to the last filled cell, because a saved frame's index has no name.
    """
    return names_query(row, query_names), max((at for at, cell in enumerate(row) if cell), default=-1)


def header_row(rows: Sequence[Row], query_names: Collection[str]) -> int:
    """If no row names a query column, the first row that holds anything."""
    ranks = [header_rank(row, query_names) for row in rows]
    return (
        ranks.index(max(ranks)) if max(ranks)[0] else next((at for at, row in enumerate(rows) if any(row)), 0)
    )


def column_names(rows: Sequence[Row], at: int, query_names: Collection[str], place: str) -> list[str]:
    """The names in row `at`, unless it has numbers just where the next row has them, and so is data."""
    header, below = rows[at], next(filter(any, rows[at + 1 :]), ())
    words, numbers = [cell for cell in header if not is_number(cell)], list(filter(is_number, header))
    is_alike = all(is_number(a) == is_number(b) for a, b in zip(header, below, strict=False) if a and b)
    is_numbered = len(numbers) > 1 and not any(words) and numbers == list(map(str, range(len(numbers))))
    if numbers and is_alike and not is_numbered and not names_query(words, query_names):
        remedy = "Add a first row that names the columns, such as query_id, label and the features."
        raise InputError(f"{place}: the table has no header, since this row holds data. {remedy}")
    return [name or f"Unnamed: {column}" for column, name in enumerate(header)]
