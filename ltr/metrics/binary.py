"""Metrics that take a document as relevant or not: above 0, or from the label `rel` up."""

import numpy as np

from ltr.metric_names import Metric
from ltr.metrics import kernels
from ltr.metrics.ranking import Ranking, is_relevant


class Binary(Metric):
    option_name = "rel"

    def __call__(self, ranking: Ranking) -> np.ndarray:
        relevant = is_relevant(ranking.labels, self.option).astype(np.float64)
        return ranking.with_empty_queries(self.of(ranking, relevant, ranking.depth(self.cutoff)), self.option)

    def of(self, ranking: Ranking, relevant: np.ndarray, depth: int) -> np.ndarray:
        raise NotImplementedError


class MAP(Binary):
    def of(self, ranking: Ranking, relevant: np.ndarray, depth: int) -> np.ndarray:
        convention, count = ranking.convention, ranking.count_relevant(self.option)
        kernel = kernels.threshold_precision_sum if convention.map_by_threshold else kernels.precision_sum
        return ranking.sum(kernel, relevant, depth) / (
            count.clip(max=depth) if convention.map_within_cutoff else count
        )


class MRR(Binary):
    def of(self, ranking: Ranking, relevant: np.ndarray, depth: int) -> np.ndarray:
        return ranking.sum(kernels.first_hit, relevant, depth)


class Precision(Binary):
    takes_cutoff = "required"

    def of(self, ranking: Ranking, relevant: np.ndarray, depth: int) -> np.ndarray:
        return ranking.sum(kernels.weighted_sum, relevant, np.ones(depth)) / self.cutoff


class Recall(Precision):
    def of(self, ranking: Ranking, relevant: np.ndarray, depth: int) -> np.ndarray:
        hits = ranking.sum(kernels.weighted_sum, relevant, np.ones(depth))
        return hits / ranking.count_relevant(self.option)
