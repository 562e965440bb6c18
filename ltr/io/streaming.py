"""Take a large input in pieces, in bounded memory and on several threads."""

import codecs
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ltr.errors import ParseError
from ltr.files import reading

WINDOW_BYTES = 2 << 20
MAX_LINE_BYTES = 4 << 20
# The spare one works while another waits for Python's lock.
THREADS = min((os.process_cpu_count() or 1) + 1, 8)


def line_windows(path: Path, encoding: str = "utf-8") -> Iterator[np.ndarray]:
    """The file's bytes in windows of whole lines. The last window ends early at a line that is too long."""
    with reading(path, encoding) as file:
        rest = file.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while True:
            text = np.empty(len(rest) + WINDOW_BYTES + 1, np.uint8)
            text[: len(rest)] = np.frombuffer(rest, np.uint8)
            size = len(rest) + file.readinto(text[len(rest) : -1].data)
            end = _whole_lines(text[:size])
            if size == len(rest) or size - end > MAX_LINE_BYTES:
                text[size] = ord("\n")
                yield text[: size + 1]
                return
            rest = text[end:size].tobytes()
            if end:
                yield text[:end]


def check_line_length(window: np.ndarray) -> None:
    """Only a window's first line can be longer than the bytes that were added to it."""
    if len(window) > MAX_LINE_BYTES and not _whole_lines(window[:MAX_LINE_BYTES]):
        raise ParseError(0, f"the line is over the limit of {MAX_LINE_BYTES >> 20} MiB. Give one row a line.")


def _whole_lines(text: np.ndarray) -> int:
    """Their length. A final CR may be half of a CRLF, and so ends no line yet."""
    for start in (max(len(text) - 16_384, 0), 0):
        tail = text[start:].tobytes()
        if end := max(tail.rfind(b"\n"), tail.rfind(b"\r", 0, -1)) + 1:
            return start + end
    return 0


def in_parallel[Piece, Result](work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """Results in order, with only a few pieces in hand at a time."""
    rest = iter(pieces)
    first = list(islice(rest, 2))
    if len(first) < 2:  # Starting threads would take longer than a small input does.
        yield from map(work, first)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for piece in chain(first, rest):
            pending.append(pool.submit(work, piece))
            if len(pending) > 2 * THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
