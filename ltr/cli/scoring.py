"""The data that a command names, with scores from a model, a file or a column."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ltr.cli.options import reading_config
from ltr.config import Config
from ltr.data.dataset import Dataset, spans
from ltr.data.table import Schema
from ltr.io.read import read_dataset, read_held_out, read_scores
from ltr.io.request import Request
from ltr.io.trec import read_qrels
from ltr.metric_names import Convention, Metric
from ltr.metrics import Evaluation, Evaluator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """The options that say which data to read, and how to measure it."""

    paths: list[Path]
    overrides: list[str] | None
    metrics: Sequence[str] | None = ()  # Empty for the model's own, and None where nothing is measured.
    convention: str | None = None
    qrels: Path | None = None
    segment: str | None = None

    def config(self, remembered: dict[str, Any]) -> Config:
        config = reading_config(self.overrides, remembered)
        metrics = [Metric.parse(name).name for name in self.metrics or config.metrics]
        convention = Convention.named(self.convention or config.convention).name
        return config.model_copy(update={"metrics": metrics, "convention": convention})

    def read(self, config: Config, schema: Schema, numbers: Sequence[str] = ()) -> Dataset:
        if self.metrics is None:
            data_config = config.with_data(preferences=None).data
            return read_dataset(self.paths, data_config, Request(schema, labels=False))
        texts = [self.segment] if self.segment else []
        request = Request(schema, labels=not self.qrels, numbers=numbers, texts=texts)
        return read_held_out(self.paths, config, request)


@dataclass(frozen=True)
class Scored:
    data: Dataset
    scores: np.ndarray
    evaluator: Evaluator

    def measure(self, qrels: Path | None = None) -> Evaluation:
        return self.evaluator(self.data, self.scores, read_qrels(qrels, self.data) if qrels else None)

    def by_segment(self, column: str, whole: Evaluation) -> dict[str, Evaluation]:
        data, segments = self.data, self.data.table.extras[column]
        codes = data.per_list(segments.codes, column)
        order = np.argsort(codes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        results = {}
        for lists in sorted(groups, key=len, reverse=True):
            result = whole.select(lists)
            if whole.corrected:  # Each segment has its own ideal.
                rows = spans(data.offsets[lists], data.lengths[lists])
                result = self.evaluator(data.select(lists), self.scores[rows])
            results[str(segments.values[codes[lists[0]]])] = result
        return results


def scored_by_model(checkpoint: Path, source: Source) -> Scored:
    from ltr.models.checkpoint import load_model
    from ltr.training.devices import pick_device

    model = load_model(checkpoint)
    own = model.evaluator
    data_settings = {**model.spec.label_settings, "min_propensity": own.min_propensity}
    saved = {"data": data_settings, "metrics": list(own.metrics), "convention": own.convention}
    config = source.config(saved)
    data = source.read(config, model.spec.schema)
    return Scored(data, model.to(pick_device(config.train.device)).score(data), own.configured(config))


def scored_elsewhere(scores: Path | str, source: Source) -> Scored:
    """`scores` is a file, or the name of a column."""
    config = source.config({})
    data = source.read(config, Schema(), [scores] if isinstance(scores, str) else [])
    values = data.table.extras[scores][data.rows] if isinstance(scores, str) else read_scores(scores, data)
    evaluator = Evaluator().configured(config)
    if config.data.position and evaluator.propensities(data) is None:
        log.warning("Without a model or data.propensity, position bias is not corrected.")
    return Scored(data, values, evaluator)
