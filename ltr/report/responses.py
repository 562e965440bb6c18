"""Response curves: how a document's score follows one numeric feature, while all else stays as it is."""

from dataclasses import dataclass

import numpy as np

from ltr.data.dataset import Dataset
from ltr.models.scorer import Scorer

_QUANTILES = np.linspace(0.05, 0.95, 10)
_ROWS, _ROWS_WITH_TRANSFORMERS = 4000, 500


@dataclass(frozen=True)
class Response:
    values: np.ndarray
    # [3, values]: the quartiles, over documents, of the score less its mean over `values`.
    changes: np.ndarray


def responses(model: Scorer, data: Dataset, names: list[str]) -> dict[str, Response]:
    """One document of each list moves, so that list-relative features move as they would for it."""
    data = data.subsample(_ROWS_WITH_TRANSFORMERS if model.spec.architecture.pretrained else _ROWS).copy()
    moved, found = data.offsets[:-1] + np.random.default_rng(0).integers(data.lengths), {}
    for name in names:
        column = data.table.features[:, data.table.schema.names().index(name)]
        original, scores = column.copy(), []
        if not len(known := original[np.isfinite(original)]):
            continue
        for value in (values := np.unique(np.quantile(known, _QUANTILES, method="inverted_cdf"))):
            column[moved] = value
            scores.append(model.score(data)[moved])
        column[:] = original
        if len(values) > 1:
            found[name] = Response(
                values, np.quantile(scores - np.mean(scores, 0), [0.25, 0.5, 0.75], axis=1)
            )
    return found
