"""LETOR text, cut into windows of whole lines that threads parse side by side."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltr.data.table import MAX_FEATURES, TEXT
from ltr.errors import InputError, ParseError
from ltr.io.letor import parser
from ltr.io.streaming import check_line_length, in_parallel

ANY_INDEX = range(MAX_FEATURES + 1)


@dataclass(frozen=True)
class Window:
    text: np.ndarray
    lines: int
    rows: np.ndarray  # parser.ROW records
    features: np.ndarray  # Column i is index i, up to the highest met.
    uses_index_zero: bool
    queries: list[str]  # One for each row marked `new_query`; empty text where it has no `qid:`.
    docs: np.ndarray | None


def parse_windows(path: Path, texts: Iterable[np.ndarray], indices: range = ANY_INDEX) -> Iterator[Window]:
    """Parse a file's `line_windows` in bounded memory. Only zeros may stand outside `indices`."""
    lines, width = 0, 1

    def parse(text: np.ndarray) -> Window:
        return _parse(text, indices, width)  # Only a first guess, so any width that a thread sees will do.

    try:
        for window in in_parallel(parse, texts):
            lines, width = lines + window.lines, max(width, window.features.shape[1])
            yield window
    except ParseError as error:
        raise InputError(f"{path}:{lines + error.row + 1}: {error}") from None


def _parse(text: np.ndarray, indices: range, width: int) -> Window:
    check_line_length(text)
    max_rows, first, last = parser.most_rows(text), indices[0], indices[-1]
    while True:
        features, rows = np.zeros((max_rows, width), np.float32), np.zeros(max_rows, parser.ROW)
        used = np.zeros(width, np.int32)
        status, at, done, lines, index = parser.parse_rows(text, first, last, features, rows, used)
        if status != parser.TOO_NARROW:
            break
        width = max(int(index) + 1, 2 * width)
    if status != parser.DONE:
        raise ParseError(lines, _explain(status, text[at:].tobytes(), indices))

    rows, features = rows[:done], features[:done, : np.flatnonzero(used).max(initial=0) + 1]
    for row in np.flatnonzero(rows["doubtful"]):
        for pair in text[slice(*rows["pairs"][row])].tobytes().split():
            _reparse(pair, features[row])
    has_docs = (rows["doc"][:, 1] > rows["doc"][:, 0]).any()
    queries = _texts(text, rows["query"][rows["new_query"]])
    docs = np.array(_texts(text, rows["doc"]), TEXT) if has_docs else None
    return Window(text, lines, rows, features, uses_index_zero=bool(used[0]), queries=queries, docs=docs)


def _reparse(pair: bytes, values: np.ndarray) -> None:
    """Let Python read a long number that lies almost halfway between two float32 values."""
    index, number = pair.split(b":")
    if not number.lstrip(b"+-").isalpha() and float(number):
        with np.errstate(over="ignore"):
            values[int(index)] = float(number)


def _texts(text: np.ndarray, spans: np.ndarray) -> list[str]:
    joined = np.empty(int((spans[:, 1] - spans[:, 0]).sum()) + len(spans), np.uint8)
    parser.join_spans(text, np.ascontiguousarray(spans), joined)
    return joined.tobytes().decode(errors="backslashreplace").split("\n")[:-1]


def _explain(status: int, rest: bytes, indices: range) -> str:
    token = re.split(rb"[ \t\r\n]", rest[:60])[0].decode(errors="replace")
    if "\0" in token or "\ufffd" in token:
        return "this is not UTF-8 text. Save it as UTF-8, or if it is compressed, end its name in .gz."
    index = token.partition(":")[0]
    return {
        parser.BAD_LABEL: f"the label {token!r} is not a finite number. "
        "A line reads `LABEL qid:ID INDEX:VALUE ...`.",
        parser.BAD_QUERY: "`qid:` has no id. Write the id straight after the colon.",
        parser.BAD_PAIR: f"{token!r} is not INDEX:NUMBER. Fix the line; a missing value is written NULL.",
        parser.REPEATED_INDEX: f"index {index} appears twice. Keep one of its values.",
        parser.BAD_KEEP: f"{token!r} is not a probability above 0. Run `ltr sample` again.",
        parser.FOREIGN_INDEX: f"index {index} is over the limit of {MAX_FEATURES:,}. Number features from 1."
        if indices == ANY_INDEX
        else f"index {index} is outside the training data's {indices[0]} to {indices[-1]}. "
        "Remove it, or train on data that has it.",
    }[status]
