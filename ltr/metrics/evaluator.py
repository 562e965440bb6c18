"""The one evaluator: it holds all that decides a result, apart from the data and the scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ltr.config import Config
from ltr.data.dataset import Dataset, chunks
from ltr.errors import InputError
from ltr.feedback import BUCKET_STARTS, position_buckets
from ltr.io.trec import Judgments
from ltr.metric_names import DEFAULT_METRICS, Convention, Metric
from ltr.metrics.ranking import Ranking

_CHUNK_ROWS = 1 << 16  # Ranking takes a dozen arrays, which for a chunk stay small.
_CONVENTION_KEYS = ("name", "gain", "nothing_relevant", "ties")


@dataclass(frozen=True)
class Evaluation:
    queries: np.ndarray
    per_query: dict[str, np.ndarray]  # NaN for a query that is left out of the mean.
    convention: Convention
    corrected: bool = False  # Whether NDCG is corrected for position bias.
    examination: dict[int, float] = field(default_factory=dict)  # A learned curve that did so, by position.

    @property
    def means(self) -> dict[str, float | None]:
        counted = {name: values[~np.isnan(values)] for name, values in self.per_query.items()}
        return {name: float(values.mean()) if len(values) else None for name, values in counted.items()}

    @property
    def counts(self) -> dict[str, int]:
        return {name: int((~np.isnan(values)).sum()) for name, values in self.per_query.items()}

    @property
    def caption(self) -> str:
        if list(self.per_query) == ["pair_accuracy"]:
            return "Pair accuracy is a mean over queries, and a tie counts half."
        return f"{self.convention}{' NDCG is corrected for position bias.' if self.corrected else ''}"

    def select(self, lists: np.ndarray) -> Evaluation:
        values = {name: column[lists] for name, column in self.per_query.items()}
        return replace(self, queries=self.queries[lists], per_query=values)

    def summary(self) -> dict[str, Any]:
        """The result as JSON. Metrics with a threshold may count fewer queries, and then all say."""
        counts, counted = self.counts, next(iter(self.counts.values()))
        convention = {key: getattr(self.convention, key) for key in _CONVENTION_KEYS}
        return {
            "metrics": self.means,
            "queries": counted,
            "skipped": len(self.queries) - counted,
            "convention": convention | ({"ndcg_corrected": True} if self.corrected else {}),
        } | ({"queries_by_metric": counts} if len(set(counts.values())) > 1 else {})


@dataclass(frozen=True)
class Evaluator:
    metrics: Sequence[str] = DEFAULT_METRICS  # The first is the one that picks models.
    convention: str = "default"
    top_label: float = 0  # The largest in training, which sets ERR's scale.
    min_propensity: float = 0.05
    curve: Sequence[float] | None = None  # The learned propensity of each position bucket.

    def __call__(self, data: Dataset, scores: np.ndarray, judgments: Judgments | None = None) -> Evaluation:
        """Measure `scores`, which are in list order. `judgments` replace the data's labels.

        Where the labels sum several outcomes, the first metric is also given for each, as `METRIC:OUTCOME`.
        """
        result = self._measure(data, scores, judgments)
        outcomes = None if judgments else data.feedback.outcomes
        names = () if outcomes is None else outcomes.dtype.names or ()
        for name in names if len(names) > 1 else ():
            assert outcomes is not None
            alone = replace(self, top_label=0).per_query(data.with_labels(outcomes[name]), scores)
            result.per_query[f"{next(iter(result.per_query))}:{name}"] = alone
        return result

    def _measure(self, data: Dataset, scores: np.ndarray, judgments: Judgments | None = None) -> Evaluation:
        if np.isnan(scores).any():
            row = data.rows[np.isnan(scores)].min() + 1
            raise InputError(f"{data}: the score of row {row:,} is NaN. Fix it.")
        convention = Convention.named(self.convention)
        if data.feedback.linear_gain and not judgments:
            convention = replace(convention, gain="linear")
        metrics: list[Any] = list(dict.fromkeys(map(Metric.parse, self.metrics)))
        labels = judgments.pool if judgments else data.feedback.labels
        top_label = max(self.top_label, 0 if labels is None else float(labels.max(initial=0)))
        propensities = None if judgments else self.propensities(data)
        values = {metric.name: np.empty(len(data)) for metric in metrics}
        ideals: dict[str, float] = {}  # The summed ideal DCG of each metric that is corrected.
        for lists, rows in chunks(data.offsets, _CHUNK_ROWS):
            ranking = Ranking(data, scores, judgments, lists, rows, convention, top_label)
            for metric in metrics:
                with np.errstate(invalid="ignore"):
                    values[metric.name][lists] = plain = metric(ranking)
                if metric.corrects_position_bias and propensities is not None:
                    corrected, ideal = metric.corrected(ranking, propensities[rows])
                    values[metric.name][lists] = np.where(np.isnan(plain), np.nan, corrected)
                    ideals[metric.name] = ideals.get(metric.name, 0.0) + ideal.sum()
        # A list's own ideal would cancel the correction, so all share the mean one.
        for name, total in ideals.items():
            values[name] *= np.isfinite(values[name]).sum() / (total or 1)
        examination = self._examination(data) if ideals else {}
        return Evaluation(data.queries, values, convention, bool(ideals), examination)

    def _examination(self, data: Dataset) -> dict[int, float]:
        if self.curve is None or (shown := data.feedback.biased_positions) is None:
            return {}
        top, bottom = position_buckets(np.array([shown.min(), shown.max()]))
        starts = BUCKET_STARTS.clip(int(shown.min()))
        return {int(starts[at]): max(self.curve[at], self.min_propensity) for at in range(top, bottom + 1)}

    def configured(self, config: Config) -> Evaluator:
        """With the config's settings, and what was learned in training as it is."""
        floor = config.data.min_propensity
        return replace(self, metrics=config.metrics, convention=config.convention, min_propensity=floor)

    def propensities(self, data: Dataset) -> np.ndarray | None:
        curve = None if self.curve is None else np.array(self.curve)
        return data.feedback.examination(curve, self.min_propensity)

    def per_query(self, data: Dataset, scores: np.ndarray) -> np.ndarray:
        """The first metric of each list, with NaN for one that is left out."""
        return next(iter(replace(self, metrics=self.metrics[:1])._measure(data, scores).per_query.values()))

    def mean(self, data: Dataset, scores: np.ndarray) -> float:
        """The first metric over all lists, or NaN if none counts."""
        values = self.per_query(data, scores)
        return float(counted.mean()) if len(counted := values[~np.isnan(values)]) else np.nan
