"""Ranking metrics, and the one evaluator that applies them."""

from ltr.metrics.evaluator import Evaluation, Evaluator
from ltr.metrics.sorting import ranks
