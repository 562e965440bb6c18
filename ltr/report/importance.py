"""How much a model loses when one feature's values are shuffled among the rows."""

from dataclasses import dataclass

import numpy as np

from ltr.data.dataset import Dataset
from ltr.metrics.statistics import Estimate
from ltr.models.scorer import Scorer
from ltr.progress import progress
from ltr.training.validation import measure

_PRODUCTS = 6e10  # Weights times rows times features: a few seconds.
_LEAST_ROWS, _MOST_ROWS = 2000, 50_000


@dataclass(frozen=True)
class Importance:
    drops: dict[str, Estimate]  # Of the first metric, over queries. Largest first.
    lists: int


def permutation_importance(scorer: Scorer, data: Dataset) -> Importance:
    schema, metric = scorer.facts.schema, scorer.config.metrics[0]
    names = [*schema.features, *schema.categorical]
    weights = sum(layer.numel() for name, layer in scorer.named_parameters() if ".tables." not in name)
    affordable = int(_PRODUCTS / ((weights + 200 * len(names)) * len(names)))
    data = data.select(data.teaches).at_most(min(max(affordable, _LEAST_ROWS), _MOST_ROWS)).copied()
    columns = [*data.source.features.T, *(column.codes for column in data.source.categories)]
    intact, random, drops = measure(scorer, data).per_query[metric], np.random.default_rng(0), {}
    with progress("Importance", len(names), "feature") as advance:
        for name, column in zip(names, columns, strict=True):
            original = column.copy()
            column[:] = random.permutation(original)
            drops[name] = Estimate.of(intact - measure(scorer, data).per_query[metric])
            column[:] = original
            advance(1)
    return Importance(dict(sorted(drops.items(), key=lambda item: -item[1].mean)), len(data))
