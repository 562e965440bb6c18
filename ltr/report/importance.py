"""How much a model loses when one feature's values are shuffled among the rows."""

from dataclasses import dataclass

import numpy as np
import torch

from ltr.data.dataset import Dataset
from ltr.metrics.statistics import Estimate
from ltr.models.scorer import Scorer
from ltr.progress import progress

_MAX_OPERATIONS = 6e10  # Weights times rows times features: a few seconds.
_MIN_ROWS, _MAX_ROWS = 2000, 50_000
MAX_SHUFFLED = 150  # Each shuffle scores all features again, so the time would grow with their square.


@dataclass(frozen=True)
class Importance:
    drops: dict[str, Estimate]  # Of the first metric, over queries. Largest first.
    lists: int
    skipped: list[str]  # The features that were not shuffled.


def permutation_importance(model: Scorer, data: Dataset) -> Importance:
    features = len(model.spec.schema.columns)
    weights = sum(each.numel() for each in model.backbone.parameters())
    # A transformer must read each shuffled text anew, at about the cost of a thousand rows of numbers.
    affordable = (
        0
        if model.spec.architecture.pretrained
        else int(_MAX_OPERATIONS / ((weights + 200 * features) * min(features, MAX_SHUFFLED)))
    )
    data = data.select(data.has_distinct_labels).subsample(min(max(affordable, _MIN_ROWS), _MAX_ROWS)).copy()
    random, drops = np.random.default_rng(0), {}
    skipped = _by_sensitivity(model, data)[MAX_SHUFFLED:] if features > MAX_SHUFFLED else []
    with model.remembering(), progress("Importance", features - len(skipped), "feature") as advance:
        intact = model.evaluator.per_query(data, model.score(data))
        for name, column, _ in data.table.columns():
            if name in skipped:
                continue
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
    return Importance(dict(sorted(drops.items(), key=lambda item: -item[1].mean)), len(data), skipped)


def _by_sensitivity(model: Scorer, data: Dataset) -> list[str]:
    """The columns, by how far the gradient says that their spread moves scores within a list."""
    sources = model.encoder.sources[: model.encoder.periodic_start]
    effects = torch.zeros(len(sources), device=model.device)
    for lengths, features in model.features(data):
        with torch.no_grad():
            filled, layout = model.packed(lengths, features)
            blocks = model.encoder.contextualize(filled, layout, None)
        x, real = torch.cat(blocks, 1).requires_grad_(), slice(lengths.sum())
        scores = model.score_blocks(x.split([block.shape[1] for block in blocks], 1), layout)[0]
        changes = torch.autograd.grad(scores[:, real].sum(), x)[0] * (x - x[real].mean(0)).detach()
        effects += (changes - layout.mean(changes))[real].square().sum(0)
    totals = dict.fromkeys(model.spec.schema.columns, 0.0)
    for name, effect in zip(sources, effects.tolist(), strict=True):
        totals[name] += effect
    return sorted(totals, key=lambda name: -totals[name])
