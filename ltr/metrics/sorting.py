"""Order each list by its scores."""

import numpy as np

from ltr.compiled import compiled


def ranked_order(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Indices list by list, best score first. Ties keep their order."""
    lists = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
    # numpy's unstable sort is vectorised and far the fastest, so it only numbers the distinct scores.
    descending = np.argsort(scores)[::-1].copy()
    ordered = scores[descending]
    tie_starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    if len(tie_starts) < len(scores):
        levels = np.empty(len(scores), np.int32)
        levels[descending] = np.repeat(np.arange(len(tie_starts)), np.diff(tie_starts, append=len(scores)))
        _counting_sort(np.arange(len(scores)), levels, tie_starts, descending)
    order = np.empty(len(scores), np.int64)
    _counting_sort(descending, lists, offsets[:-1].copy(), order)
    return order


@compiled
def _counting_sort(indices: np.ndarray, buckets: np.ndarray, next_free: np.ndarray, out: np.ndarray) -> None:
    for index in indices:
        out[next_free[buckets[index]]] = index
        next_free[buckets[index]] += 1


def ranks(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each document's rank in its list, from 1."""
    result = np.empty(len(scores), np.int64)
    result[ranked_order(scores, offsets)] = np.arange(len(scores)) + 1 - offsets[:-1].repeat(np.diff(offsets))
    return result
