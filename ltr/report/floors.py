"""What a ranker must beat: constant scores, and sorting by one feature."""

from dataclasses import dataclass

import numpy as np

from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.metrics import evaluate

_CELLS = 3_000_000


@dataclass(frozen=True)
class SingleFeature:
    name: str
    column: int
    higher_is_better: bool
    result: float

    def scores(self, data: Dataset) -> np.ndarray:
        return _as_scores(data.source.features[data.rows, self.column], self.higher_is_better)


def lists_to_screen(data: Dataset) -> Dataset:
    """All that hold an order, or as many as are quickly sorted by every feature."""
    return data.select(data.teaches).at_most(max(_CELLS // max(data.source.features.shape[1], 1), 3000))


def single_features(data: Dataset, config: Config) -> list[SingleFeature]:
    """Each numeric feature in its better direction, best first, by the first metric."""
    found = []
    columns = np.ascontiguousarray(data.source.features[data.rows].T)
    for column, (name, values) in enumerate(zip(data.source.schema.features, columns, strict=True)):
        result, rising = max(
            (mean_of(data, _as_scores(values, rising), config), rising) for rising in (True, False)
        )
        found.append(SingleFeature(name, column, rising, result))
    return sorted(found, key=lambda feature: -feature.result)


def mean_of(data: Dataset, scores: np.ndarray, config: Config) -> float:
    return evaluate(data, scores, config.metrics[:1], config.convention).means[config.metrics[0]] or 0.0


def _as_scores(values: np.ndarray, higher_is_better: bool) -> np.ndarray:
    """A missing value ranks last."""
    return np.where(np.isnan(values), -np.inf, values if higher_is_better else -values)
