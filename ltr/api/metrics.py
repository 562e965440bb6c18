"""Measure any scores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ltr import own
from ltr.config.loading import validate
from ltr.data.dataset import Dataset
from ltr.io.arrays import checked_labels, one_per_row, table_from_matrix
from ltr.io.read import with_gain
from ltr.io.request import Request
from ltr.metric_names import DEFAULT_METRICS
from ltr.metrics import Evaluation, Evaluator

MetricLike = str | Callable[..., float]


def evaluate(
    y: ArrayLike,
    scores: ArrayLike,
    *,
    qid: ArrayLike,
    metrics: Sequence[MetricLike] | MetricLike = DEFAULT_METRICS,
    convention: str = "default",
    gain: str = "auto",
    per_query: bool = False,
) -> dict[str, Any]:
    """Measure scores against labels.

    Args:
        y: Each row's label.
        scores: Each row's score. Higher is better.
        qid: Each row's query.
        metrics: Names such as `ndcg@10`, or functions of one list's labels and scores.
        convention: How gains, ties and queries with nothing relevant count.
        gain: As the setting `data.gain`.
        per_query: Whether to give each query's values, and not their mean.

    Returns:
        Each metric's mean, or None where no query counts. With `per_query`, the array `query` and an array
            for each metric, with NaN for a query that is left out.

    Examples:
        >>> evaluate([1, 0, 2], [3.0, 2.0, 1.0], qid=[7, 7, 7], metrics="ndcg@10")
        {'ndcg@10': 0.6885...}
    """
    rows = len(np.asarray(y))
    labels = checked_labels(y, rows, {})
    data = Dataset.of(table_from_matrix(np.empty((rows, 0)), qid).with_labels(labels))
    data = with_gain(data, validate({"data": {"gain": gain}}).data, Request())
    values = one_per_row(np.asarray(scores, np.float64), rows, "scores")[data.rows]
    names = list(map(own.allow, metrics if isinstance(metrics, list | tuple) else [metrics]))
    return as_dict(Evaluator(names, convention)(data, values), per_query)


def as_dict(result: Evaluation, per_query: bool) -> dict[str, Any]:
    return {"query": result.queries.astype(object), **result.per_query} if per_query else result.means
