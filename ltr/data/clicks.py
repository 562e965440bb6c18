"""Shown positions, and the chance that a user looked at each row."""

import numpy as np

from ltr.data.dataset import Dataset

# The first position of each slot. Lower down, where clicks are few, neighbours share one.
SLOT_STARTS = np.concatenate([np.arange(10), np.round(10 * 1.2 ** np.arange(40))]).astype(np.int64)


def slots_of(positions: np.ndarray) -> np.ndarray:
    return SLOT_STARTS.searchsorted(positions, "right") - 1


def propensities(data: Dataset, curve: np.ndarray | None, floor: float) -> np.ndarray | None:
    """For each of `data.rows`: as given, or from a learned curve over slots. None for judged data."""
    columns = data.source.numbers
    if "propensity" in columns:
        return columns["propensity"][data.rows].clip(floor)
    if curve is not None and "position" in columns:
        return curve[slots_of(columns["position"][data.rows])].clip(floor)
    return None


def click_curve(data: Dataset) -> np.ndarray:
    """Each slot's clicks over those that its lists would give it by chance. Relevance is mixed in."""
    slots, clicks = slots_of(data.source.numbers["position"][data.rows]), data.labels.clip(0)
    by_chance = (np.add.reduceat(clicks, data.offsets[:-1]) / data.lengths).repeat(data.lengths)
    got, expected = np.bincount(slots, clicks), np.bincount(slots, by_chance)
    seen = np.flatnonzero(expected)
    return np.interp(np.arange(len(SLOT_STARTS)), seen, (got[seen] + 1) / (expected[seen] + 1))
