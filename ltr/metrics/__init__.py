"""Ranking metrics as pure functions of scores and labels."""

from ltr.metrics.evaluation import Evaluation, evaluate
from ltr.metrics.ranking import ranks

__all__ = ["Evaluation", "evaluate", "ranks"]
