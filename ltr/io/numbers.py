"""Files of one number a line: scores, list sizes and keep probabilities."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from ltr.errors import InputError
from ltr.files import read_text

Predicate = Callable[[np.ndarray], np.ndarray]  # From values to a mask of the valid ones.


def read_numbers(path: Path, what: str, allowed: Predicate, rows: int | None = None) -> np.ndarray:
    """Read the numbers, skipping blank lines. `what` names an allowed one in messages."""
    lines = read_text(path).splitlines()
    numbers = np.fromiter(map(number_or_nan, filter(str.strip, lines)), np.float64)
    wrong = np.isnan(numbers) | ~allowed(numbers)
    if wrong.any():
        filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
        number, line = next(islice(filled, int(wrong.argmax()), None))
        raise InputError(f"{path}:{number}: {line.strip()[:60]!r} is not {what}. Give one number a line.")
    if rows is not None and len(numbers) != rows:
        cause = f"it has {len(numbers):,} numbers, but the data has {rows:,} rows"
        raise InputError(f"{path}: {cause}. Give one a row, in the data's order.")
    return numbers


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
