"""Measure a model on held-out lists."""

import logging

import numpy as np
import torch

from ltr.data.dataset import Dataset
from ltr.metrics import Evaluation, evaluate
from ltr.models.scorer import Scorer
from ltr.training.processes import ALONE, Team

log = logging.getLogger(__name__)
_MANY_CATEGORIES = 100
_CLEARLY = 2.0  # Standard errors.


def measure(scorer: Scorer, data: Dataset, scores: np.ndarray | None = None) -> Evaluation:
    """The model's own metrics on `data`."""
    scores = scorer.score(data) if scores is None else scores
    config, seen = scorer.config, scorer.propensities(data)
    return evaluate(data, scores, config.metrics, config.convention, None, scorer.facts.top_label, seen)


def score_together(scorer: Scorer, data: Dataset, team: Team = ALONE) -> np.ndarray:
    """Each process scores its share of the lists, and all get all scores."""
    if team.size == 1:
        return scorer.score(data)
    mine = np.arange(len(data)) % team.size == team.rank
    scores = np.zeros(len(data.rows), np.float32)
    scores[mine.repeat(data.lengths)] = scorer.score(data.select(mine))
    return team.add_up(torch.from_numpy(scores).to(scorer.device)).cpu().numpy()


def mute_memorised(scorer: Scorer, valid: Dataset, scores: np.ndarray, team: Team) -> np.ndarray:
    """Mute each column of many categories that validation is clearly better without. Returns the scores."""
    muted, facts = scorer.network.embeddings.muted, scorer.facts
    for column, (name, values) in enumerate(zip(facts.schema.categorical, facts.vocabularies, strict=True)):
        if len(values) <= _MANY_CATEGORIES or muted[column]:
            continue
        muted[column] = True
        without = score_together(scorer, valid, team)
        gains = _first_metric(scorer, valid, without) - _first_metric(scorer, valid, scores)
        if len(gains) > 1 and gains.mean() > _CLEARLY * gains.std(ddof=1) / np.sqrt(len(gains)):
            log.info(f"Muting {name!r}: validation is {gains.mean():.4f} better without it. See model.mute.")
            scores = without
        else:
            muted[column] = False
    return scores


def _first_metric(scorer: Scorer, data: Dataset, scores: np.ndarray) -> np.ndarray:
    values = measure(scorer, data, scores).per_query[scorer.config.metrics[0]]
    counted: np.ndarray = values[~np.isnan(values)]
    return counted


def is_collapsed(scores: np.ndarray, data: Dataset) -> bool:
    spread = np.maximum.reduceat(scores, data.offsets[:-1]) - np.minimum.reduceat(scores, data.offsets[:-1])
    return bool(spread.max() <= 1e-6 * np.abs(scores).max())
