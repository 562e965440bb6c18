"""Whether a click log can tell position bias from relevance."""

import logging

import numpy as np
import torch

from ltr.data.dataset import Dataset
from ltr.metrics import ranks
from ltr.models.scorer import Scorer

log = logging.getLogger(__name__)
_ROWS = 20_000
_TOO_PREDICTABLE = 0.85


def check_identified(model: Scorer, data: Dataset) -> None:
    """If the features predict the position, a ranker can mimic any bias, and the clicks fit either way."""
    if data.feedback.biased_positions is None:
        return
    data = data.subsample(_ROWS)
    shown = np.asarray(data.feedback.biased_positions)
    if not data.centered(shown).any():
        cause = "no list has two different positions"
    elif (correlation := _predictability(model, data, shown)) > _TOO_PREDICTABLE:
        cause = f"the features all but fix the shown order (correlation {correlation:.2f})"
    else:
        return
    log.warning(
        f"This log cannot identify position bias: {cause}. The learned curve may hold relevance. "
        "Add lists shown in random order or by other rankers, or give data.propensity."
    )


def _predictability(model: Scorer, data: Dataset, shown: np.ndarray) -> float:
    """The correlation of the shown ranks with those of a linear fit, on lists that it was not fitted to."""

    def relative_ranks(scores: np.ndarray) -> np.ndarray:
        return data.centered(ranks(scores, data.offsets) / data.lengths.repeat(data.lengths))

    dense = torch.cat([chunk.dense for *_, chunk in model.features(data)])
    features = data.centered(dense.nan_to_num().cpu().numpy())
    fitted = (np.arange(len(data)) % 2 == 0).repeat(data.lengths)
    if not features.size or fitted.all():
        return 0.0
    x, target = features[fitted], relative_ranks(-shown)
    weights = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ target[fitted])
    # Ties would otherwise keep the input's order, which is often the shown one.
    jitter = 1e-9 * np.random.default_rng(0).random(len(target))
    predicted, target = relative_ranks(jitter - features @ weights)[~fitted], target[~fitted]
    return float(predicted @ target / (np.linalg.norm(predicted) * np.linalg.norm(target) or 1))
