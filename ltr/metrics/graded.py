"""NDCG and ERR, which use the labels' grades."""

import numpy as np
from numpy import ndarray

from ltr.metric_names import Metric
from ltr.metrics import kernels
from ltr.metrics.ranking import Ranking
from ltr.metrics.sorting import ranked_order

_MAX_GRADE = 5  # Where lists share an ideal, a higher top label gives a list no more weight than this one.


class NDCG(Metric):
    corrects_position_bias = True

    def __call__(self, ranking: Ranking) -> ndarray:
        gains, (judged, offsets) = ranking.labels, ranking.pool
        ideal = judged[ranked_order(judged, offsets)].astype(np.float64).clip(0)
        if ranking.convention.gain == "exponential":
            tops = np.append(ideal, 0)[offsets[:-1]]
            gains = scaled_gain(gains, tops.repeat(np.diff(ranking.offsets)))
            ideal = scaled_gain(ideal, tops.repeat(np.diff(offsets)))
        values = ranking.with_empty_queries(np.divide(*self._dcg_and_ideal(ranking, gains, ideal)))
        if ranking.convention.short_lists_score_zero and self.cutoff:
            values[np.diff(ranking.offsets) < self.cutoff] *= 0
        return values

    def corrected(self, ranking: Ranking, propensities: ndarray) -> tuple[ndarray, ndarray]:
        """Each list's DCG and ideal DCG, with each gain over its propensity."""
        gains = ranking.labels
        if ranking.convention.gain == "exponential":
            tops = np.maximum.reduceat(gains, ranking.offsets[:-1]).repeat(np.diff(ranking.offsets))
            gains = scaled_gain(gains, (tops - _MAX_GRADE).clip(0))
        gains = gains / propensities[ranking.order]
        return self._dcg_and_ideal(ranking, gains, gains[ranked_order(gains, ranking.offsets)])

    def _dcg_and_ideal(self, ranking: Ranking, gains: ndarray, best: ndarray) -> tuple[ndarray, ndarray]:
        ranks = np.arange(1.0, ranking.depth(self.cutoff) + 1)
        discounts = 1 / np.log2(np.maximum(ranks + ranking.convention.discount_offset, 2))
        ideal, untied = np.zeros(len(ranking.offsets) - 1), np.arange(1, len(best) + 1)
        kernels.weighted_sum(best, discounts, untied, ranking.pool[1], ideal)
        return ranking.sum(kernels.weighted_sum, gains, discounts), ideal


class ERR(Metric):
    """`max` is the top of the scale."""

    option_name, takes_cutoff = "max", "required"

    def __call__(self, ranking: Ranking) -> ndarray:
        top, scratch = self.option or ranking.top_label, np.empty(ranking.depth(self.cutoff) + 1)
        labels = ranking.labels.clip(0, top)
        is_linear = ranking.data.feedback.linear_gain and not ranking.judgments
        satisfies = labels / (top + 1) if is_linear else scaled_gain(labels, top)
        return ranking.with_empty_queries(ranking.sum(kernels.cascade, satisfies, scratch))


def scaled_gain(labels: ndarray, top: ndarray | float) -> ndarray:
    """(2^label - 1) / 2^top, which neither overflows for large labels nor vanishes for tiny ones."""
    return np.exp2(labels - top) * -np.expm1(-np.log(2) * labels)
