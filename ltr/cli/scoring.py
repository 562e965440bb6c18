"""The data that a command names, with scores from a model, a file or a column."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ltr.cli.options import allow_typed, reading_config
from ltr.config import Config
from ltr.data.dataset import Dataset, spans
from ltr.data.table import Schema
from ltr.errors import InputError, some
from ltr.io.read import read_dataset, read_held_out
from ltr.io.request import Request
from ltr.io.scores import read_scores
from ltr.io.trec import read_qrels
from ltr.metric_names import Convention, Metric
from ltr.metrics import Evaluation, Evaluator

if TYPE_CHECKING:
    from ltr.models.scorer import Scorer

_TRAINING_ONLY = {"train", "valid", "test", "valid_fraction", "split_seed"}


@dataclass(frozen=True)
class Source:
    """The options that say which data to read, and how to measure it."""

    paths: list[Path]
    overrides: list[str] | None
    metrics: Sequence[str] | None = ()  # Empty for the model's own, and None where nothing is measured.
    convention: str | None = None
    qrels: Path | None = None
    segment: str | None = None
    score_columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        allow_typed(self.overrides, self.metrics)

    def config(self, remembered: dict[str, Any]) -> Config:
        config = reading_config(self.overrides, remembered)
        if unused := sorted(_TRAINING_ONLY & config.data.model_dump(exclude_defaults=True).keys()):
            raise InputError(f"data.{unused[0]} has no effect here, since all of --data is read. Remove it.")
        metrics = [Metric.parse(name).name for name in self.metrics or config.metrics]
        convention = Convention.named(self.convention or config.convention).name
        return config.model_copy(update={"metrics": metrics, "convention": convention})

    def read(self, config: Config, schema: Schema) -> Dataset:
        if self.metrics is None:
            data_config = config.with_data(preferences=None).data
            return read_dataset(self.paths, data_config, Request(schema, labels=False))
        texts = [self.segment] if self.segment else []
        request = Request(schema, labels=not self.qrels, numbers=self.score_columns, texts=texts)
        return read_held_out(self.paths, config, request)


@dataclass(frozen=True)
class Scored:
    data: Dataset
    scores: np.ndarray
    evaluator: Evaluator
    position: str | None = None  # The column that data.position names.

    def measure(self, qrels: Path | None = None) -> Evaluation:
        is_biased = self.position and not qrels and self.data.feedback.biased_positions is not None
        if is_biased and self.evaluator.curve is None:
            raise InputError(
                f"{self.data}: correcting for {self.position!r} needs a learned curve, and none is known. "
                "Pass --set data.propensity=COLUMN, use `ltr compare` with a --run that learned a curve, "
                "or measure raw clicks with --set data.position=null."
            )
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
                top_label = max(self.evaluator.top_label, float(data.labels.max()))
                result = replace(self.evaluator, top_label=top_label)(data.select(lists), self.scores[rows])
            results[str(segments.values[codes[lists[0]]])] = result
        return results


def scored_by_model(checkpoint: Path, source: Source) -> Scored:
    from ltr.models.checkpoint import load_model

    return scored_by(load_model(checkpoint), source)


def scored_by(model: Scorer, source: Source) -> Scored:
    data, config = data_for(model, source)
    return Scored(data, model.score(data), model.evaluator.configured(config), config.data.position)


def data_for(model: Scorer, source: Source) -> tuple[Dataset, Config]:
    """The data as the model reads it, and the settings for that. The model moves to their device."""
    from ltr.training.devices import pick_device

    own = model.evaluator
    if source.metrics == () and (
        left := [name for name in model.spec.evaluator.metrics if name not in own.metrics]
    ):
        logging.getLogger(__name__).info(f"{some(left)} is code, which runs only if --metric names it.")
    data_settings = {**model.spec.label_settings, "min_propensity": own.min_propensity}
    saved = {"data": data_settings, "metrics": list(own.metrics), "convention": own.convention}
    config = source.config(saved)
    data = source.read(config, model.spec.schema)
    model.to(pick_device(config.train.device)).check(data)
    return data, config


def scored_elsewhere(scores: Path | str, source: Source) -> Scored:
    """`scores` is a file, or one of the source's `score_columns`."""
    config = source.config({})
    data = source.read(config, Schema())
    values = data.table.extras[scores][data.rows] if isinstance(scores, str) else read_scores(scores, data)
    return Scored(data, values, Evaluator().configured(config), config.data.position)
