"""Where the quoted cells of delimited text lie, and whether one of them has swallowed rows.

The text starts outside a cell and ends with a line end.
"""

import re

import numpy as np

from ltr.io.tables.header_row import is_number

_TAIL_BYTES = 4096


def _quotes(text: np.ndarray, separator: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each quote that is not doubled: its place, and whether it starts a cell and opens one.

    As for Arrow, a quote opens only at the start of a cell. Any other closes one or is text, as in `5" disk`.
    """
    places = np.flatnonzero(text == ord('"'))
    firsts, lasts = places[np.diff(places, prepend=-2) > 1], places[np.diff(places, append=len(text) + 1) > 1]
    is_odd = (lasts - firsts) % 2 == 0
    starts = _is_boundary(text[firsts[is_odd] - 1], separator)
    counts = np.cumsum(starts)
    return lasts[is_odd], starts, (counts - np.maximum.accumulate(np.where(starts, 0, counts))) % 2 == 1


def _is_boundary(characters: np.ndarray, separator: str) -> np.ndarray:
    return (characters == ord(separator)) | (characters == ord("\n")) | (characters == ord("\r"))


def ends_in_cell(text: np.ndarray, separator: str) -> bool:
    _, starts, opens = _quotes(text[-_TAIL_BYTES:], separator)
    if starts[1:].all():  # Otherwise a quote in the tail settles it, whatever came before.
        opens = _quotes(text, separator)[2]
    return bool(opens[-1:].any())


def stray_quote(text: np.ndarray, separator: str, columns: int) -> int | None:
    """The place of the first quote that runs over a line end, and is no real cell's."""
    places, _, opens = _quotes(text, separator)
    if not opens.any():
        return None
    starts, ends = places[opens], np.append(places, len(text))[1:][opens]
    breaks = np.flatnonzero((text == ord("\n")) | (text == ord("\r")))
    is_long = breaks.searchsorted(starts) < breaks.searchsorted(ends)
    starts, ends = starts[is_long], ends[is_long]
    is_closed = (ends < len(text)) & _is_boundary(text.take(ends + 1, mode="clip"), separator)
    marks = np.flatnonzero(text == ord(separator))
    has_room_for_row = marks.searchsorted(ends) - marks.searchsorted(starts) >= columns - 1
    for cell in np.flatnonzero(~is_closed | has_room_for_row):
        first, last = breaks.searchsorted([starts[cell], ends[cell]])
        lines = text[breaks[first - 1] + 1 if first else 0 : breaks[min(last, len(breaks) - 1)]]
        if not is_closed[cell] or _are_rows(lines.tobytes().decode(errors="replace"), separator, columns):
            return int(starts[cell])
    return None


def _are_rows(lines: str, separator: str, columns: int) -> bool:
    """Whether the first two lines are each a whole row, with a number in the same column."""
    rows = [line.split(separator) for line in re.split(r"[\r\n]+", lines, maxsplit=2)[:2]]
    if any(len(row) != columns for row in rows):
        return False
    return any(is_number(above) and is_number(below) for above, below in zip(*rows, strict=True))
