"""Some lists in the order of their scores: what a metric is computed from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ltr.data.dataset import Dataset
from ltr.io.trec import Judgments
from ltr.metric_names import Convention
from ltr.metrics.sorting import ranked_order


@dataclass
class Ranking:
    """The `lists` of `data`, whose documents are `data.rows[rows]`. The inputs cover all of `data`."""

    data: Dataset
    scores: np.ndarray
    judgments: Judgments | None
    lists: slice
    rows: slice
    convention: Convention
    top_label: float

    @cached_property
    def offsets(self) -> np.ndarray:
        """List i is `offsets[i]:offsets[i + 1]` of `order` and `labels`."""
        return np.asarray(self.data.offsets[self.lists.start : self.lists.stop + 1] - self.rows.start)

    @cached_property
    def order(self) -> np.ndarray:
        scores = self.scores[self.rows]
        if self.convention.ties != "document id":
            return ranked_order(scores, self.offsets)
        by_id = np.argsort(self.data.table.doc_ids(self.data.rows[self.rows]), kind="stable")[::-1]
        by_id = by_id[np.argsort(self.offsets.searchsorted(by_id, "right"), kind="stable")]
        with np.errstate(over="ignore"):  # trec_eval holds scores as float32.
            return by_id[ranked_order(scores[by_id].astype(np.float32), self.offsets)]

    @cached_property
    def labels(self) -> np.ndarray:
        """In ranked order, with 0 for a negative one."""
        return (self.judgments or self.data).labels[self.rows][self.order].astype(np.float64).clip(0)

    @cached_property
    def pool(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels of all judged documents, retrieved or not, and their lists' offsets."""
        if not self.judgments:
            return self.data.labels[self.rows], self.offsets
        offsets = self.judgments.pool_offsets[self.lists.start : self.lists.stop + 1]
        return self.judgments.pool[offsets[0] : offsets[-1]], offsets - offsets[0]

    def depth(self, cutoff: int | None) -> int:
        longest = int(max(np.diff(self.offsets).max(), np.diff(self.pool[1]).max()))
        return min(cutoff or longest, longest)

    def sum(self, kernel: Callable[..., None], values: np.ndarray, depth: np.ndarray | int) -> np.ndarray:
        """Apply one of `ltr.metrics.kernels` to values in ranked order. It averages over tied scores."""
        totals = np.zeros(len(self.offsets) - 1)
        kernel(values, depth, self._tie_ends, self.offsets, totals)
        return totals

    def count_relevant(self, threshold: float | None = None) -> np.ndarray:
        labels, offsets = self.pool
        return np.diff(np.concatenate([[0], np.cumsum(is_relevant(labels, threshold))])[offsets])

    def with_empty_queries(self, values: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """Apply the convention to queries with nothing relevant, and leave out those never judged."""
        if self.convention.nothing_relevant == "skip":
            values[self.count_relevant(threshold) == 0] = np.nan
        else:  # Only 0 / 0 needs a ruling.
            values[np.isnan(values)] = float(self.convention.nothing_relevant == "one")
        values[np.diff(self.pool[1]) == 0] = np.nan
        return values

    @cached_property
    def _tie_ends(self) -> np.ndarray:
        ends = np.arange(1, len(self.order) + 1)
        if self.convention.ties != "mean":
            return ends
        ranked = self.scores[self.rows][self.order]
        ends_tie = np.append(ranked[1:] != ranked[:-1], True)
        ends_tie[self.offsets[1:] - 1] = True
        return np.repeat(ends[ends_tie], np.diff(ends[ends_tie], prepend=0))


def is_relevant(labels: np.ndarray, threshold: float | None) -> np.ndarray:
    return labels > 0 if threshold is None else labels >= np.float32(threshold)
