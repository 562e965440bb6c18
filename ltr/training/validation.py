"""Measure each epoch on the validation lists, and say whether it is the best so far."""

import logging
from typing import Any

import numpy as np
import torch

from ltr.data.dataset import Dataset
from ltr.errors import InputError, RunError
from ltr.models.scorer import Scorer
from ltr.training.distributed import ProcessGroup
from ltr.training.divergence import REMEDY

log = logging.getLogger(__name__)
_MANY_CATEGORIES = 100
_STANDARD_ERRORS = 2.0


class Validator:
    def __init__(self, data: Dataset, group: ProcessGroup) -> None:
        self.data, self.group = data, group
        self._best_scores: np.ndarray | None = None
        self._was_collapsed = False

    def __call__(self, model: Scorer, best: Scorer | None, epoch: int) -> dict[str, Any]:
        """The epoch's metrics, and whether it is `collapsed` and `best`."""
        data, evaluator = self.data, model.evaluator
        if not np.isfinite(scores := self._score(model)).all():
            raise RunError(f"Validation scores are not finite after epoch {epoch}. {REMEDY}")
        if model.spec.architecture.mute:
            scores = self._mute_overfitted(model, scores)
        starts = data.offsets[:-1]
        spread = np.maximum.reduceat(scores, starts) - np.minimum.reduceat(scores, starts)
        collapsed = bool(spread.max() <= 1e-6 * np.abs(scores).max())
        if collapsed and not self._was_collapsed:
            log.warning(
                f"Collapse in epoch {epoch}: the scores are constant within every list. "
                "Lower train.lr, and check that the features vary within lists."
            )
        means, self._was_collapsed = evaluator(data, scores).means, collapsed
        if (result := means[evaluator.metrics[0]]) is None:
            raise InputError(f"{data}: no validation list has a document that {evaluator.metrics[0]} counts.")
        if best and self._best_scores is None:
            self._best_scores = self._score(best)
        # The correction for position bias moves with the learned curve, so the best is measured again.
        if is_best := self._best_scores is None or result > evaluator.mean(data, self._best_scores):
            self._best_scores = scores
        return means | {"collapsed": collapsed, "best": is_best}

    def _score(self, model: Scorer) -> np.ndarray:
        """Each process scores its shard of the lists, and all get all scores."""
        if self.group.world_size == 1:
            return model.score(self.data)
        shard = np.arange(len(self.data)) % self.group.world_size == self.group.rank
        scores = np.zeros(len(self.data.rows), np.float32)
        scores[shard.repeat(self.data.lengths)] = model.score(self.data.select(shard))
        return self.group.all_reduce(torch.from_numpy(scores).to(model.device)).cpu().numpy()

    def _mute_overfitted(self, model: Scorer, scores: np.ndarray) -> np.ndarray:
        """Mute each column of many categories that validation is clearly better without."""
        per_query = model.evaluator.per_query
        for name in [name for name, size in model.vocabulary_sizes.items() if size > _MANY_CATEGORIES + 1]:
            model.mute(name)
            without = self._score(model)
            gains = per_query(self.data, without) - per_query(self.data, scores)
            gains = gains[~np.isnan(gains)]
            if len(gains) > 1 and gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)):
                log.info(f"Muting {name!r}: validation gains {gains.mean():.4f} without it. See model.mute.")
                scores = without
            else:
                model.mute(name, False)
        return scores
