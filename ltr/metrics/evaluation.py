"""Metrics of scored lists under a named convention."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ltr.data.dataset import Dataset, runs_within
from ltr.data.trec import Judgments
from ltr.errors import InputError
from ltr.metric_names import DEFAULT_METRICS, PAIR_ACCURACY, Convention, Metric
from ltr.metrics import kernels
from ltr.metrics.ranking import ranked_order

_BLOCK_ROWS = 1 << 16  # Ranking takes a dozen arrays, which for a block stay small.


@dataclass(frozen=True)
class Evaluation:
    queries: np.ndarray
    per_query: dict[str, np.ndarray]  # NaN for a query that is left out of the mean.
    convention: Convention
    corrected: bool = False  # Whether NDCG is corrected for position bias.

    @property
    def means(self) -> dict[str, float | None]:
        counted = {name: values[~np.isnan(values)] for name, values in self.per_query.items()}
        return {name: float(values.mean()) if len(values) else None for name, values in counted.items()}

    @property
    def counts(self) -> dict[str, int]:
        return {name: int((~np.isnan(values)).sum()) for name, values in self.per_query.items()}

    @property
    def caption(self) -> str:
        if list(self.per_query) == [PAIR_ACCURACY]:
            return "Pair accuracy is a mean over queries, and a tie counts half."
        return str(self.convention) + " NDCG is corrected for position bias." * self.corrected

    def select(self, lists: np.ndarray) -> "Evaluation":
        values = {name: column[lists] for name, column in self.per_query.items()}
        return replace(self, queries=self.queries[lists], per_query=values)

    def summary(self) -> dict[str, Any]:
        """The result as JSON. Metrics with a threshold may count fewer queries, and then all say."""
        counts = self.counts
        counted = next(iter(counts.values()))
        return {
            "metrics": self.means,
            "queries": counted,
            "skipped": len(self.queries) - counted,
            "convention": asdict(self.convention) | ({"ndcg_corrected": True} if self.corrected else {}),
        } | ({"queries_by_metric": counts} if len(set(counts.values())) > 1 else {})


def evaluate(
    data: Dataset,
    scores: np.ndarray,
    metrics: Sequence[str] = DEFAULT_METRICS,
    convention: str = "default",
    judgments: Judgments | None = None,
    top_label: float = 0,
    propensities: np.ndarray | None = None,
) -> Evaluation:
    """Measure scores that are in the order of `data.rows`.

    `judgments` replace the data's labels. `top_label`, the largest in training, sets ERR's scale.
    `propensities`, each row's chance of having been looked at, correct NDCG on clicks.
    """
    if np.isnan(scores).any():
        row = data.rows[np.isnan(scores)].min() + 1
        raise InputError(f"{data.source.name}: the score of row {row:,} is NaN, which has no rank.")
    rules = Convention.named(convention)
    parsed = dict.fromkeys(map(Metric.parse, metrics))
    values = {metric.name: np.empty(len(data)) for metric in parsed}
    if PAIR_ACCURACY in values:
        values[PAIR_ACCURACY] = _pair_accuracy(data, scores)
    if not (graded := [metric for metric in parsed if metric.name != PAIR_ACCURACY]):
        return Evaluation(data.queries, values, rules)

    judged = judgments or Judgments(data.labels, data.labels, data.offsets)
    top_label = max(top_label, float(judged.pool.max(initial=0)))
    corrects = propensities is not None and judgments is None
    ideals = {metric.name: 0.0 for metric in graded if corrects and metric.kind == "ndcg"}
    for lists in runs_within(data.offsets, _BLOCK_ROWS):
        rows, ranking = _rank(data, scores, judged, lists, rules, top_label)
        for metric in graded:
            values[metric.name][lists] = found = ranking.measure(metric)
            if metric.name in ideals and propensities is not None:
                dcg, ideal = ranking.corrected_dcg(metric, propensities[rows])
                values[metric.name][lists] = np.where(np.isnan(found), np.nan, dcg)
                ideals[metric.name] += ideal.sum()
    # A list's own ideal would cancel the correction, so all share the mean one.
    for name, total in ideals.items():
        values[name] *= np.isfinite(values[name]).sum() / (total or 1)
    return Evaluation(data.queries, values, rules, corrected=bool(ideals))


def _rank(
    data: Dataset, scores: np.ndarray, judged: Judgments, lists: slice, rules: Convention, top_label: float
) -> tuple[slice, "_Ranking"]:
    """The rows of a run of lists, and their ranking."""
    offsets, pooled = (each[lists.start : lists.stop + 1] for each in (data.offsets, judged.pool_offsets))
    rows = slice(offsets[0], offsets[-1])
    own = Judgments(judged.labels[rows], judged.pool[pooled[0] : pooled[-1]], pooled - pooled[0])
    return rows, _Ranking(
        Dataset(data.source, data.rows[rows], offsets - offsets[0]), scores[rows], own, rules, top_label
    )


def _pair_accuracy(data: Dataset, scores: np.ndarray) -> np.ndarray:
    """The share of each list's judgments that the scores agree with. A tie counts half."""
    pairs = data.pairs
    lists = data.offsets.searchsorted(pairs.winners, "right") - 1
    winning, losing = scores[pairs.winners], scores[pairs.losers]
    right = np.bincount(lists, pairs.counts * ((winning > losing) + (winning == losing) / 2), len(data))
    with np.errstate(invalid="ignore"):
        return right / np.bincount(lists, pairs.counts, len(data))


class _Ranking:
    def __init__(
        self, data: Dataset, scores: np.ndarray, judged: Judgments, rules: Convention, top_label: float
    ) -> None:
        self.offsets, self.lengths, self.judged, self.rules = data.offsets, data.lengths, judged, rules
        self.top_label = top_label
        if rules.ties == "document id":
            by_id = np.argsort(data.source.doc_ids(data.rows), kind="stable")[::-1]
            by_id = by_id[np.argsort(np.repeat(np.arange(len(data)), data.lengths)[by_id], kind="stable")]
            with np.errstate(over="ignore"):  # trec_eval holds scores as float32.
                order = by_id[ranked_order(scores[by_id].astype(np.float32), data.offsets)]
        else:
            order = ranked_order(scores, data.offsets)
        self.order, self.labels = order, judged.labels[order].astype(np.float64)
        self.longest = int(max(self.lengths.max(), np.diff(judged.pool_offsets).max()))
        self.tie_ends = np.arange(1, len(order) + 1)
        if rules.ties == "mean":
            ranked = scores[order]
            ends_tie = np.append(ranked[1:] != ranked[:-1], True)
            ends_tie[data.offsets[1:] - 1] = True
            ends = self.tie_ends[ends_tie]
            self.tie_ends = np.repeat(ends, np.diff(ends, prepend=0))

    def measure(self, metric: Metric) -> np.ndarray:
        threshold = None if metric.kind == "err" else metric.option
        judged_relevant = self._pool_sums(_relevant(self.judged.pool, threshold))
        depth = self._depth(metric)
        with np.errstate(invalid="ignore"):
            values = self._values(metric, depth, threshold, judged_relevant)

        nothing = judged_relevant == 0
        if self.rules.nothing_relevant == "skip":
            values[nothing] = np.nan
        else:  # Only 0 / 0 needs a ruling.
            values[np.isnan(values)] = float(self.rules.nothing_relevant == "one")
        if self.rules.name == "letor" and metric.kind == "ndcg" and metric.cutoff:
            values[self.lengths < metric.cutoff] = 0
        values[np.diff(self.judged.pool_offsets) == 0] = np.nan  # Never judged at all.
        return values

    def corrected_dcg(self, metric: Metric, propensities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The DCG and its ideal, with each gain over its propensity."""
        labels = self.labels.clip(0)
        gains = labels if self.rules.gain == "linear" else _scaled_gain(labels, self.top_label)
        gains = gains / propensities[self.order]
        return self._dcg_and_ideal(gains, gains[ranked_order(gains, self.offsets)], self._depth(metric))

    def _depth(self, metric: Metric) -> int:
        return min(metric.cutoff or self.longest, self.longest)

    def _values(self, metric: Metric, depth: int, threshold: float | None, judged: np.ndarray) -> np.ndarray:
        if metric.kind == "ndcg":
            return np.divide(*self._dcg_and_ideal(*self._gains, depth))
        if metric.kind == "err":
            top = metric.option or self.top_label
            satisfies = _scaled_gain(self.labels.clip(0, top), top)
            return self._sum(kernels.cascade, satisfies, np.empty(depth + 1))
        relevant = _relevant(self.labels, threshold).astype(np.float64)
        if metric.kind == "map":
            return self._sum(kernels.precision_sum, relevant, depth) / judged
        if metric.kind == "mrr":
            return self._sum(kernels.first_hit, relevant, depth)
        hits = self._sum(kernels.weighted_sum, relevant, np.ones(depth))
        return hits / (judged if metric.kind == "recall" else metric.cutoff)

    def _dcg_and_ideal(
        self, gains: np.ndarray, best: np.ndarray, depth: int
    ) -> tuple[np.ndarray, np.ndarray]:
        places = np.arange(1.0, depth + 1)
        discounts = 1 / np.log2(np.maximum(places, 2) if self.rules.name == "letor" else places + 1)
        ideal, untied = np.zeros(len(self.lengths)), np.arange(1, len(best) + 1)
        kernels.weighted_sum(best, discounts, untied, self.judged.pool_offsets, ideal)
        return self._sum(kernels.weighted_sum, gains, discounts), ideal

    @cached_property
    def _gains(self) -> tuple[np.ndarray, np.ndarray]:
        """The gains as ranked, and those of the best possible ranking."""
        pool, offsets = self.judged.pool, self.judged.pool_offsets
        labels, best = self.labels.clip(0), pool[ranked_order(pool, offsets)].astype(np.float64).clip(0)
        if self.rules.gain == "linear":
            return labels, best
        tops = np.append(best, 0)[offsets[:-1]]
        return _scaled_gain(labels, tops.repeat(self.lengths)), _scaled_gain(
            best, tops.repeat(np.diff(offsets))
        )

    def _sum(self, kernel: Callable[..., None], values: np.ndarray, reach: np.ndarray | int) -> np.ndarray:
        totals = np.zeros(len(self.lengths))
        kernel(values, reach, self.tie_ends, self.offsets, totals)
        return totals

    def _pool_sums(self, values: np.ndarray) -> np.ndarray:
        return np.diff(np.concatenate([[0], np.cumsum(values)])[self.judged.pool_offsets])


def _relevant(labels: np.ndarray, threshold: float | None) -> np.ndarray:
    return labels > 0 if threshold is None else labels >= np.float32(threshold)


def _scaled_gain(labels: np.ndarray, top: np.ndarray | float) -> np.ndarray:
    """(2^label - 1) / 2^top, which neither overflows for large labels nor vanishes for tiny ones."""
    return np.exp2(labels - top) * -np.expm1(-np.log(2) * labels)
