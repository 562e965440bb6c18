"""What each column looked like in training, and how far new data has moved from that."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ltr.data.dataset import Dataset
from ltr.errors import some

log = logging.getLogger(__name__)
_SAMPLE_ROWS, _SAMPLE_LISTS, _MAX_CELLS = 5000, 500, 5_000_000
_QUANTILES = np.linspace(0, 1, 11)[1:-1]
_COMMON_VALUES = 10
_MIN_LISTS, _MIN_ROWS = 20, 50  # Fewer may well be unusual without anything being broken.
_MIN_SHARE = 0.001  # Keeps the index finite where a bin is empty.
_BROKEN_SHARE, _BROKEN_RATIO, _FILLER_SHARE = 0.5, 5.0, 0.1


@dataclass(frozen=True)
class Profile:
    """Of one column: numbers as they are, text and tags by length, and vectors by their first entry."""

    edges: Sequence[float]  # Between the bins of numbers.
    common: Sequence[str]  # A category's most frequent values, which are its bins, with one for the rest.
    shares: Sequence[float]  # Of each bin, and lastly of the missing values.
    quartiles: Sequence[float]  # Of a numeric column's values other than 0, which no unit changes.
    varies: float  # The share of the lists within which it varies.
    lowest: float
    mode: float  # The most frequent number.
    mode_share: float  # Of the rows that are not missing.

    @property
    def missing(self) -> float:
        return self.shares[-1]


@dataclass(frozen=True)
class Drift:
    column: str
    before: Profile
    now: Profile

    @property
    def psi(self) -> float:
        """The population stability index."""
        before, now = (np.maximum(each.shares, _MIN_SHARE) for each in (self.before, self.now))
        return float((now - before) @ np.log(now / before))

    @property
    def fault(self) -> str | None:
        """How the column has plainly broken, if it has."""
        checks = (_blanked, _stuck, _filled_in, _recoded, _rescaled)
        return next(filter(None, (check(self.before, self.now) for check in checks)), None)

    def summary(self) -> dict[str, Any]:
        """As JSON. Pairs are of training and of now."""
        both = self.before, self.now
        medians = [each.quartiles[1] if each.quartiles else None for each in both]
        missing = [each.missing for each in both]
        return {
            "column": self.column,
            "psi": self.psi,
            "missing": missing,
            "median": medians,
            "fault": self.fault,
        }


def _blanked(before: Profile, now: Profile) -> str | None:
    # A column that describes whole lists may well be missing from all of a few lists.
    is_gone = now.missing == 1 and before.missing < 0.9 and before.varies > 0.1
    if is_gone or now.missing - before.missing >= _BROKEN_SHARE:
        return f"is {now.missing:.0%} missing, against {before.missing:.0%} in training"
    return None


def _stuck(before: Profile, now: Profile) -> str | None:
    has_risen = now.mode_share - before.mode_share >= _BROKEN_SHARE or now.mode_share == 1
    if before.varies >= _BROKEN_SHARE and has_risen:
        return f"has one value on {now.mode_share:.0%} of rows, against {before.mode_share:.0%} in training"
    return None


def _filled_in(before: Profile, now: Profile) -> str | None:
    is_filler = now.mode <= 0 and now.mode < before.lowest and before.missing < 1
    if is_filler and now.mode_share * (1 - now.missing) >= _FILLER_SHARE:
        return f"is {now.mode:g} on {now.mode_share:.0%} of its rows, which is below all values in training"
    return None


def _recoded(before: Profile, now: Profile) -> str | None:
    covered, covered_now = (sum(each.shares[: len(before.common)]) for each in (before, now))
    if covered >= _BROKEN_SHARE and not covered_now and now.mode_share < 1:
        return f"has none of the values that were common in training, such as {some(before.common[:3])}"
    return None


def _rescaled(before: Profile, now: Profile) -> str | None:
    if not (before.quartiles and now.quartiles):
        return None
    (low, median, high), (new_low, new_median, new_high) = before.quartiles, now.quartiles
    smaller, larger = sorted([max(-low, high), max(-new_low, new_high)])
    is_apart, is_resized = new_low > high or new_high < low, larger >= _BROKEN_RATIO * smaller
    if (is_apart and median * new_median < 0) or (is_resized and (is_apart or low < 0 < high)):
        then = f"{low:.4g} to {high:.4g} in training"
        return f"has its middle half from {new_low:.4g} to {new_high:.4g}, against {then}"
    return None


def profiles_of(data: Dataset) -> dict[str, Profile]:
    return {name: _profile(column, None) for name, column in _columns(_sample(data))}


def drifts(profiles: Mapping[str, Profile], data: Dataset) -> list[Drift]:
    """The furthest moved first."""
    columns = _columns(_sample(data))
    found = [Drift(name, profiles[name], _profile(column, profiles[name])) for name, column in columns]
    return sorted(found, key=lambda drift: -drift.psi)


def warn_of_broken(profiles: Mapping[str, Profile], data: Dataset) -> None:
    """A model that is older than its profiles has none."""
    if not profiles or len(data) < _MIN_LISTS or len(data.rows) < _MIN_ROWS:
        return
    broken = [drift for drift in drifts(profiles, data) if drift.fault]
    for drift in broken[:5]:
        log.warning(f"{data}: column {drift.column!r} {drift.fault}. Check what writes it.")
    if rest := [drift.column for drift in broken[5:]]:
        log.warning(f"{data}: {some(rest)} seem broken too. `ltr inspect --checkpoint` lists all.")


@dataclass(frozen=True)
class _Column:
    kind: str
    values: np.ndarray  # float64 with NaN for missing. For text of any kind, codes into `dictionary`.
    dictionary: np.ndarray | None
    varies: float


def _sample(data: Dataset) -> Dataset:
    rows = max(_SAMPLE_ROWS, _SAMPLE_LISTS * len(data.rows) // len(data))
    return data.subsample(min(rows, _MAX_CELLS // max(len(data.table.schema.columns), 1)))


def _columns(data: Dataset) -> Iterator[tuple[str, _Column]]:
    starts = data.offsets[:-1]
    for name, cells, dictionary in data.table.columns():
        values = (cells[data.rows] if cells.ndim == 1 else cells[data.rows, 0]).astype(np.float64)
        values[np.isinf(values) if dictionary is None else dictionary[values.astype(int)] == ""] = np.nan
        varies = np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)
        yield name, _Column(data.table.schema.columns[name], values, dictionary, float(varies.mean()))


def _profile(column: _Column, earlier: Profile | None) -> Profile:
    """With the bins of the `earlier` one, if there is one."""
    # One sort gives the distinct values and their counts, and all else is computed from those.
    values, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    known, common, edges, quartiles = int(counts.sum()), list[str](), [], []
    lowest, mode = (values[0], values[counts.argmax()]) if known and column.dictionary is None else (0, 0)
    mode_share = round(counts.max() / known, 5) if known else 0
    if column.dictionary is not None:
        values = column.dictionary[values.astype(int)]
    if column.kind == "categorical":
        common = list(earlier.common) if earlier else _most_common(values, counts)
        places = {value: place for place, value in enumerate(common)}
        bins = np.array([places.get(each, len(common)) for each in values.tolist()], np.int64)
    else:
        values = values if column.dictionary is None else np.strings.str_len(values)
        if earlier:
            edges = list(earlier.edges)
        elif known and column.kind != "times":  # Time always moves on.
            edges = np.unique(np.quantile(values.repeat(counts), _QUANTILES, method="inverted_cdf")).tolist()
        bins = np.searchsorted(edges, values)
        if column.kind == "numeric":
            quartiles = _quartiles(values.repeat(counts * (values != 0)))
    sizes = np.append(np.bincount(bins, counts, len(common or edges) + 1), len(column.values) - known)
    shares = (sizes / sizes.sum()).round(5).tolist()
    return Profile(
        edges,
        common,
        shares,
        quartiles,
        round(column.varies, 3),
        float(lowest),
        float(mode),
        float(mode_share),
    )


def _most_common(values: np.ndarray, counts: np.ndarray) -> list[str]:
    order = values.argsort()
    return values[order[np.argsort(-counts[order], kind="stable")[:_COMMON_VALUES]]].tolist()


def _quartiles(ascending: np.ndarray) -> list[float]:
    if len(ascending) < _MIN_ROWS:
        return []
    places = np.arange(len(ascending), dtype=float)
    return np.interp(places[-1] * np.array([0.25, 0.5, 0.75]), places, ascending).tolist()
