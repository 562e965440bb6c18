"""Measure each epoch on the validation lists, and say whether it is the best so far."""

import logging
from typing import Any

import numpy as np

from ltr.data.dataset import Dataset
from ltr.data.matrix import fits_in_memory
from ltr.errors import InputError, RunError
from ltr.models.scorer import Chunk, Scorer
from ltr.training.divergence import REMEDY

log = logging.getLogger(__name__)
_SMALL_BYTES = 50_000_000


class Validator:
    def __init__(self, data: Dataset) -> None:
        self.data, self._local = data, data.local()
        self.best_scores: np.ndarray | None = None
        self._was_collapsed, self._chunks = False, list[Chunk]()

    def __call__(self, model: Scorer, best: Scorer | None, epoch: int) -> dict[str, Any]:
        """The epoch's metrics, and whether it is `collapsed` and `best`."""
        data, evaluator = self.data, model.evaluator
        if not np.isfinite(scores := self._score(model)).all():
            raise RunError(f"Validation scores are not finite after epoch {epoch}. {REMEDY}")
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
        if best and self.best_scores is None:
            self.best_scores = self._score(best)
        # The correction for position bias moves with the learned curve, so the best is measured again.
        if is_best := self.best_scores is None or result > evaluator.mean(data, self.best_scores):
            self.best_scores = scores
        return means | {"collapsed": collapsed, "best": is_best}

    def _score(self, model: Scorer) -> np.ndarray:
        """Each process scores its local lists, and all get all scores."""
        chunks = self._chunks or model.features(self._local)
        # Only the weights change between epochs. Many plain numbers are too large to keep twice.
        is_worthwhile = len(self.data.table.blocks) > 1 or self._size(model) < _SMALL_BYTES
        if not self._chunks and is_worthwhile and fits_in_memory(self._size(model)):
            chunks = self._chunks = list(chunks)
        return self.data.shard.whole(model.score_features(chunks))

    def _size(self, model: Scorer) -> int:
        featurizer = model.encoder.featurizer
        width = (
            len(featurizer.dense)
            + 2 * sum(featurizer.token_widths)
            + sum(size for _, size in featurizer.vectors)
        )
        return 4 * width * len(self._local.rows)
