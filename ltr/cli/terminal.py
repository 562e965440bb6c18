"""Results go to stdout; progress and notices go to stderr."""

import json
import logging
import os
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ltr import progress

if TYPE_CHECKING:
    from ltr.metrics import Evaluation


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def _bar(title: str, total: int | None, unit: str) -> Iterator[progress.Advance]:
    # `disable=None` hides the bar when stderr is no terminal.
    with tqdm(desc=title, total=total, unit=unit, unit_scale=unit == "B", leave=False, disable=None) as bar:
        yield bar.update


def is_rank_zero() -> bool:
    """Of the processes that `torchrun` starts, only the first prints."""
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


@contextmanager
def attached() -> Iterator[None]:
    """Show the library's notices and progress."""
    logger, handler = logging.getLogger("ltr"), _Notices()
    level, token = logger.level, progress.display.set(_bar if is_rank_zero() else progress.display.get())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if is_rank_zero() else logging.ERROR)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        progress.display.reset(token)


def print_json(result: Any) -> None:
    print(json.dumps(result, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are aligned left and the rest right."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    cells = [
        list(row)
        for row in zip(
            *(column for index, column in enumerate(zip(*cells, strict=True)) if index < left or any(column)),
            strict=True,
        )
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [*map(str.ljust, row[:left], widths[:left], strict=True)]
        padded += map(str.rjust, row[left:], widths[left:], strict=True)
        print("  ".join(padded).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, int):
        return f"{value:,}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def print_results(results: Sequence[tuple[str, Evaluation]], title: str = "") -> None:
    """A row for each evaluation, and the convention that they share."""
    summaries, first = [(name, result.summary()) for name, result in results], results[0][1]
    rows = [[name, *row["metrics"].values(), row["queries"], row["skipped"]] for name, row in summaries]
    print_table([title, *first.per_query, "queries", "skipped"], rows)
    print()
    print_text(first.caption)


def print_text(text: str) -> None:
    print(textwrap.fill(text, 79, break_long_words=False, break_on_hyphens=False))
