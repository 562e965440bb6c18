"""How much a model loses when one feature's values are shuffled among the rows."""

from dataclasses import dataclass

import numpy as np

from ltr.data.dataset import Dataset
from ltr.metrics.statistics import Estimate
from ltr.models.scorer import Scorer
from ltr.progress import progress

_MAX_OPERATIONS = 6e10  # Weights times rows times features: a few seconds.
_MIN_ROWS, _MAX_ROWS = 2000, 50_000


@dataclass(frozen=True)
class Importance:
    drops: dict[str, Estimate]  # Of the first metric, over queries. Largest first.
    lists: int


def permutation_importance(model: Scorer, data: Dataset) -> Importance:
    features = len(model.spec.schema.columns)
    weights = sum(each.numel() for each in model.backbone.parameters())
    # A transformer must read each shuffled text anew, at about the cost of a thousand rows of numbers.
    affordable = (
        0
        if model.spec.architecture.pretrained
        else int(_MAX_OPERATIONS / ((weights + 200 * features) * features))
    )
    data = data.select(data.has_distinct_labels).subsample(min(max(affordable, _MIN_ROWS), _MAX_ROWS)).copy()
    random, drops = np.random.default_rng(0), {}
    with model.remembering(), progress("Importance", features, "feature") as advance:
        intact = model.evaluator.per_query(data, model.score(data))
        for name, column, _ in data.table.columns():
            original = column.copy()
            # A column that describes whole lists moves between them, or the lists could never occur.
            is_per_list = data.is_constant(np.nan_to_num(column.reshape(len(column), -1)[:, 0])).all()
            sources = (
                random.permutation(data.first_rows).repeat(data.lengths)
                if is_per_list
                else random.permutation(len(column))
            )
            column[:] = original[sources]
            drops[name] = Estimate.of(intact - model.evaluator.per_query(data, model.score(data)))
            column[:] = original
            advance(1)
    return Importance(dict(sorted(drops.items(), key=lambda item: -item[1].mean)), len(data))
