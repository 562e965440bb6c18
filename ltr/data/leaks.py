"""Find features that give the label away."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ltr.data.dataset import Dataset
from ltr.data.table import name_key
from ltr.errors import InputError

log = logging.getLogger(__name__)
_ENOUGH_ROWS = 30
_SIGNIFICANCE = 1e-9
_SCREENED_ROWS = 4000


@dataclass(frozen=True)
class Leak:
    feature: str
    cause: str
    sure: bool


def check_leaks(data: Dataset, allowed: Sequence[str]) -> None:
    leaks = [leak for leak in find_leaks(data) if name_key(leak.feature) not in map(name_key, allowed)]
    for leak in (leak for leak in leaks if not leak.sure):
        log.warning(f"Feature {leak.feature!r} {leak.cause}. If it is known only after the label, ignore it.")
    if causes := [f"feature {leak.feature!r} {leak.cause}" for leak in leaks if leak.sure]:
        remedy = "Name it in data.ignore, or in data.allow_leaks if it is known when ranking."
        raise InputError(f"{data}: {'; '.join(causes)}. That gives the label away. {remedy}")


def find_leaks(data: Dataset) -> Iterator[Leak]:
    """Screen every feature on a few rows, and read the whole column only for the suspects."""
    labels = data.labels
    relevant = labels > max(labels.min(), 0)
    sides = np.flatnonzero(relevant), np.flatnonzero(~relevant)
    few = np.concatenate([side[:: len(side) // _SCREENED_ROWS + 1] for side in sides])
    grades, rows = np.unique(labels[few], return_inverse=True)[1], data.rows[few]
    for name, column, dictionary in data.table.columns():
        if dictionary is not None:
            column = np.where((dictionary == "")[column], np.nan, column.astype(np.float32))
        screened = column[rows]
        others = screened[~relevant[few]]
        if _is_one_to_one(screened, grades):
            _, all_grades, counts = np.unique(labels, return_inverse=True, return_counts=True)
            if len(labels) - counts.max() >= _ENOUGH_ROWS and _is_one_to_one(column[data.rows], all_grades):
                repeats = len(labels) - len(counts) >= _ENOUGH_ROWS
                if repeats or abs(np.corrcoef(column[data.rows], labels)[0, 1]) > 1 - 1e-9:
                    yield Leak(name, "is the label in another form", sure=True)
                    continue
        if len(others) and np.isnan(others).all():
            if _only_on(~np.isnan(column[data.rows]), relevant):
                yield Leak(name, "is filled only on relevant rows", sure=True)
        elif len(others) and not others.any() and _only_on(column[data.rows] != 0, relevant):
            yield Leak(name, "is other than 0 only on relevant rows", sure=False)


def _is_one_to_one(values: np.ndarray, grades: np.ndarray) -> bool:
    of_grade = np.empty(grades.max() + 1, values.dtype)
    of_grade[grades] = values
    is_function_of_grade = (of_grade[grades] == values).all() and np.isfinite(of_grade).all()
    return bool(is_function_of_grade) and len(np.unique(of_grade)) == len(of_grade)


def _only_on(marked: np.ndarray, relevant: np.ndarray) -> bool:
    count = int(marked.sum())
    is_suspect = count >= _ENOUGH_ROWS and bool(relevant[marked].all())
    return is_suspect and count * math.log(relevant.mean()) < math.log(_SIGNIFICANCE)
