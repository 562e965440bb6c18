"""Shorten lists by drawing documents, and know each one's probability of being kept."""

import numpy as np
from numpy.typing import NDArray

from ltr.data.dataset import offsets_of, spans


class Sampler:
    """Draws within strata: one for each grade of a list, with all that is not relevant as one grade."""

    def __init__(
        self, labels: NDArray, offsets: NDArray, negatives_per_positive: int | None, max_docs: int | None
    ) -> None:
        """`labels` is `[rows]` in list order, and `offsets` `[lists + 1]`. A limit of None is no limit."""
        self._row_count = len(labels)
        lengths = np.diff(offsets)
        relevant = np.add.reduceat(labels > 0, offsets[:-1], dtype=np.int64)
        negatives = lengths - relevant
        if negatives_per_positive is not None:
            # A list with nothing relevant counts as having one, so that no query vanishes.
            negatives = np.minimum(negatives, negatives_per_positive * np.maximum(relevant, 1))
        sampled = np.flatnonzero(np.minimum(relevant + negatives, max_docs or np.inf) < lengths)

        self.drops_rows = bool(len(sampled))

        # From here on, only the rows of the lists that lose some: by list, then by grade.
        rows, lists = spans(offsets[sampled], lengths[sampled]), np.repeat(sampled, lengths[sampled])
        grades = np.maximum(labels[rows], 0)
        order = np.lexsort((grades, lists))
        self._rows, grades = rows[order], grades[order]
        starts = np.flatnonzero((np.diff(lists, prepend=-1) != 0) | (np.diff(grades, prepend=-1) != 0))
        self._sizes = np.diff(starts, append=len(rows))
        self._strata = offsets_of(np.unique(lists[starts], return_counts=True)[1])  # Of each list.
        self._quotas = np.where(grades[starts] > 0, self._sizes, negatives[lists[starts]]).astype(float)
        for start, end in zip(self._strata[:-1], self._strata[1:], strict=True):
            if max_docs and self._quotas[start:end].sum() > max_docs:
                self._quotas[start:end] = _water_fill(self._quotas[start:end], max_docs)

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """For each row, its probability of being kept if it was kept, and 0 if not."""
        keep = np.ones(self._row_count, np.float32)
        if not self.drops_rows:
            return keep
        strata = np.repeat(np.arange(len(self._sizes)), self._sizes)
        shuffled = self._rows[np.argsort(strata + 0.5 * random.random(len(strata)))]
        taken = self._round_quotas(random)
        keep[self._rows] = 0
        kept = shuffled[spans(offsets_of(self._sizes)[:-1], taken)]
        keep[kept] = np.repeat(self._quotas / self._sizes, taken)
        return keep

    def _round_quotas(self, random: np.random.Generator) -> np.ndarray:
        """Round up or down at random, keeping each quota's mean and each list's total."""
        counts = np.diff(self._strata)
        before = np.cumsum(self._quotas) - self._quotas
        # Kept off 0 and 1, where the rounding error of the sums could cross a whole number.
        shift = random.uniform(1e-6, 1 - 1e-6, len(counts)) - before[self._strata[:-1]]
        before += np.repeat(shift, counts)
        return (np.floor(before + self._quotas) - np.floor(before)).astype(np.int64)


def _water_fill(quotas: np.ndarray, total: int) -> np.ndarray:
    """Cap all quotas at the one level that adds up to `total`, so that rare grades stay whole.

    >>> _water_fill(np.array([90.0, 20.0, 2.0]), 12)
    array([5., 5., 2.])
    """
    ascending = np.sort(quotas)
    levels = (total - (np.cumsum(ascending) - ascending)) / np.arange(len(ascending), 0, -1)
    return np.minimum(quotas, levels[np.argmax(levels <= ascending)])
