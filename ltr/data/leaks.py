"""Find features that give the label away."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.data.table import name_key
from ltr.errors import Question, setting, some

_ENOUGH_ROWS = 30
_SIGNIFICANCE = 1e-9
_SCREENED_ROWS = 4000
_TWIN_CORRELATION = 0.7


@dataclass(frozen=True)
class Leak:
    feature: str
    cause: str


def leaking_features(data: Dataset, config: DataConfig) -> Iterator[Question]:
    allowed = set(map(name_key, config.allow_leaks))
    if leaks := [leak for leak in find_leaks(data) if name_key(leak.feature) not in allowed]:
        names = [leak.feature for leak in leaks]
        causes = "; ".join(f"feature {leak.feature!r} {leak.cause}" for leak in leaks)
        answers = {setting("ignore", config.ignore + names): "to train without"}
        answers[setting("allow_leaks", config.allow_leaks + names)] = "for what is known when ranking"
        yield Question(f"{causes}. That gives the label away", answers)


def find_leaks(data: Dataset) -> Iterator[Leak]:
    """Screen every feature on a few rows, and read the whole column only for the suspects."""
    labels = data.labels
    relevant = labels > max(labels.min(), 0)
    sides = np.flatnonzero(relevant), np.flatnonzero(~relevant)
    few = np.concatenate([side[:: len(side) // _SCREENED_ROWS + 1] for side in sides])
    grades, rows = np.unique(labels[few], return_inverse=True)[1], data.rows[few]
    label_stems = _stems(f"label relevance {data.table.origin.roles.get('label', '')}") - {"bool", "score"}
    for name, column, dictionary in data.table.columns():
        if column.ndim > 1:  # Of a vector, only its presence could give the label away.
            column = column[:, 0]
        if dictionary is not None:
            column = np.where((dictionary == "")[column], np.nan, column.astype(np.float32))
        screened = column[rows]
        suspects = _is_one_to_one(screened, grades) or _sorts(screened, labels[few])
        if suspects and _is_the_label(column[data.rows], labels):
            yield Leak(name, "is the label in another form")
        elif dictionary is None and _stems(name) & label_stems and _follows(column[data.rows], labels):
            yield Leak(name, "is named like the label and follows it closely")
        elif len(others := screened[~relevant[few]]):
            filled = others[~np.isnan(others)]
            if not len(filled) and _only_on(~np.isnan(column[data.rows]), relevant):
                yield Leak(name, "is filled only on relevant rows")
            elif len(filled) and (filled == filled[0]).all():
                values = column[data.rows]
                usual = f"{filled[0]:g}" if dictionary is None else some([dictionary[int(filled[0])]])
                if _only_on((values != filled[0]) & ~np.isnan(values), relevant):
                    yield Leak(name, f"is other than {usual} only on relevant rows")


def _stems(name: str) -> set[str]:
    """`isClicked` and `click_count` share one."""
    return {word[:5].lower() for word in re.findall(r"[A-Z]?[a-z]{4,}|[A-Z]{4,}", name)}


def _follows(values: np.ndarray, labels: np.ndarray) -> bool:
    values, labels = values[np.isfinite(values)], labels[np.isfinite(values)]
    if len(labels) < _ENOUGH_ROWS or (labels != np.median(labels)).sum() < _ENOUGH_ROWS or not np.ptp(values):
        return False
    return bool(abs(np.corrcoef(values, labels)[0, 1]) > _TWIN_CORRELATION)


def _is_the_label(values: np.ndarray, labels: np.ndarray) -> bool:
    _, grades, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(labels) - counts.max() < _ENOUGH_ROWS:
        return False
    repeats = len(labels) - len(counts) >= _ENOUGH_ROWS
    return _sorts(values, labels) or (repeats and _is_one_to_one(values, grades))


def _sorts(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the labels are the values cut into ranges, in rising or falling order."""
    is_low = labels == labels.min()
    low, high = values[is_low], values[~is_low]
    if not len(high) or not (low.max() < high.min() or low.min() > high.max()):
        return False
    order = np.argsort(values if low.max() < high.min() else -values, kind="stable")
    steps, ordered = np.diff(labels[order]), values[order]
    return bool((steps >= 0).all() and (ordered[1:] != ordered[:-1])[steps > 0].all())


def _is_one_to_one(values: np.ndarray, grades: np.ndarray) -> bool:
    of_grade = np.empty(grades.max() + 1, values.dtype)
    of_grade[grades] = values
    is_function_of_grade = (of_grade[grades] == values).all() and np.isfinite(of_grade).all()
    return bool(is_function_of_grade) and len(np.unique(of_grade)) == len(of_grade)


def _only_on(marked: np.ndarray, relevant: np.ndarray) -> bool:
    count = int(marked.sum())
    is_suspect = count >= _ENOUGH_ROWS and bool(relevant[marked].all())
    return is_suspect and count * math.log(relevant.mean()) < math.log(_SIGNIFICANCE)
