"""The one correction for position bias that judges all rankers of a comparison, whatever their order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ltr.data.dataset import Dataset
from ltr.feedback import Clicks
from ltr.metrics import Evaluator


def has_labels_of(one: Dataset, other: Dataset) -> bool:
    return one.has_lists_of(other) and np.array_equal(one.feedback.labels, other.feedback.labels)  # type: ignore[arg-type]


def best_informed(readings: Sequence[Dataset]) -> Dataset:
    """Of several readings of the same labels, one with propensities, or else one with positions."""
    clicks = [data for data in readings if isinstance(data.feedback, Clicks)]
    return min(clicks or readings, key=lambda data: data.feedback.biased_positions is not None)


def shared_evaluator(first: Evaluator, evaluators: Sequence[Evaluator]) -> Evaluator:
    """The first's metrics, under the geometric mean of all learned curves and the highest floor."""
    curves = sorted(list(each.curve) for each in evaluators if each.curve)
    curve = None
    if curves:  # Relative to one of them, so that a lone curve is not changed by rounding.
        curve = np.multiply(curves[0], np.exp(np.log(np.divide(curves, curves[0])).mean(0))).tolist()
    return replace(first, curve=curve, min_propensity=max(each.min_propensity for each in evaluators))
