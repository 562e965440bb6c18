"""Order each list by its scores."""

import numpy as np

from ltr.compiled import compiled


def ranked_order(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Positions list by list, best score first. Ties keep their order."""
    lists = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
    # numpy's unstable sort is vectorised and far the fastest, so it only numbers the distinct scores.
    falling = np.argsort(scores)[::-1].copy()
    ordered = scores[falling]
    tie_starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    if len(tie_starts) < len(scores):
        levels = np.empty(len(scores), np.int32)
        levels[falling] = np.repeat(np.arange(len(tie_starts)), np.diff(tie_starts, append=len(scores)))
        _deal(np.arange(len(scores)), levels, tie_starts, falling)
    order = np.empty(len(scores), np.int64)
    _deal(falling, lists, offsets[:-1].copy(), order)
    return order


@compiled
def _deal(positions: np.ndarray, piles: np.ndarray, next_free: np.ndarray, dealt: np.ndarray) -> None:
    for position in positions:
        dealt[next_free[piles[position]]] = position
        next_free[piles[position]] += 1


def ranks(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each document's rank in its list, from 1."""
    result = np.empty(len(scores), np.int64)
    result[ranked_order(scores, offsets)] = positions(offsets) + 1
    return result


def positions(offsets: np.ndarray) -> np.ndarray:
    """Each document's place in its list, from 0."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
