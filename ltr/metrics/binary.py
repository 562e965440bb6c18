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
        return ranking.sum(kernels.precision_sum, relevant, depth) / ranking.count_relevant(self.option)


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
