"""What a ranker must beat: constant scores, and sorting by one feature."""

from dataclasses import dataclass

import numpy as np

from ltr.data.dataset import Dataset
from ltr.metrics import Evaluator

_MAX_CELLS = 3_000_000


@dataclass(frozen=True)
class SingleFeature:
    name: str
    higher_is_better: bool
    result: float

    def scores(self, data: Dataset) -> np.ndarray:
        column = data.table.schema.names().index(self.name)
        return _as_scores(data.table.features[data.rows, column], self.higher_is_better)


def lists_to_screen(data: Dataset) -> Dataset:
    """All that have distinct labels, or as many as are quickly sorted by every feature."""
    rows = max(_MAX_CELLS // max(data.table.features.shape[1], 1), 3000)
    return data.select(data.has_distinct_labels).subsample(rows)


def single_features(data: Dataset, evaluator: Evaluator) -> list[SingleFeature]:
    """Each numeric feature in its better direction, best first, by the first metric."""
    found = []
    columns = np.ascontiguousarray(data.table.features[data.rows].T)
    for name, values in zip(data.table.schema.names(), columns, strict=True):
        result, higher = max((evaluator.mean(data, _as_scores(values, each)), each) for each in (True, False))
        found.append(SingleFeature(name, higher, float(np.nan_to_num(result))))
    return sorted(found, key=lambda feature: -feature.result)


def _as_scores(values: np.ndarray, higher_is_better: bool) -> np.ndarray:
    """A missing value ranks last."""
    return np.where(np.isnan(values), -np.inf, values if higher_is_better else -values)
