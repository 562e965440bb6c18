"""The data that a command names, with scores from a model, a file or a column."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltr.cli.options import reading_config
from ltr.config import Config
from ltr.data.clicks import propensities
from ltr.data.dataset import Dataset, Schema, Wanted, spans
from ltr.data.read import read_dataset, read_scores
from ltr.data.trec import read_qrels
from ltr.metric_names import needs_labels, needs_preferences
from ltr.metrics import Evaluation, evaluate


@dataclass(frozen=True)
class Request:
    paths: list[Path]
    overrides: list[str] | None
    metrics: Sequence[str] | None = ()  # Empty for the config's own, and None where nothing is measured.
    convention: str | None = None
    qrels: Path | None = None
    segment: str | None = None

    def read(
        self, remembered: Config | None, features: Schema | bool, numbers: Sequence[str] = ()
    ) -> tuple[Dataset, Config]:
        config = reading_config(self.overrides, remembered, self.metrics, self.convention)
        metrics = () if self.metrics is None else config.metrics
        settings = (
            config.data
            if needs_preferences(metrics)
            else config.data.model_copy(update={"preferences": None})
        )
        labels = needs_labels(metrics) and not self.qrels
        texts = [self.segment] if self.segment else []
        wanted = Wanted(features, labels, clicks=labels, numbers=numbers, texts=texts)
        return read_dataset(self.paths, settings, wanted), config


@dataclass(frozen=True)
class Scored:
    data: Dataset
    scores: np.ndarray
    config: Config
    propensities: np.ndarray | None
    top_label: float = 0

    def measure(self, qrels: Path | None = None) -> Evaluation:
        judgments = read_qrels(qrels, self.data) if qrels else None
        rules = self.config.metrics, self.config.convention
        return evaluate(self.data, self.scores, *rules, judgments, self.top_label, self.propensities)

    def by_segment(self, column: str, whole: Evaluation) -> dict[str, Evaluation]:
        segments = self.data.source.texts[column]
        codes = self.data.of_each_list(segments.codes, column)
        order = np.argsort(codes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        results = {}
        for lists in sorted(groups, key=len, reverse=True):
            result = whole.select(lists)
            if whole.corrected and self.propensities is not None:  # Each segment has its own ideal.
                rows = spans(self.data.offsets[lists], self.data.lengths[lists])
                part = self.data.select(lists), self.scores[rows], self.config, self.propensities[rows]
                result = Scored(*part, self.top_label).measure()
            results[str(segments.values[codes[lists[0]]])] = result
        return results


def scored_by_model(checkpoint: Path, request: Request) -> Scored:
    from ltr.models.checkpoint import load_model
    from ltr.training.devices import pick_device

    scorer = load_model(checkpoint)
    data, config = request.read(scorer.config, scorer.facts.schema)
    scores = scorer.to(pick_device(config.train.device)).score(data)
    seen = scorer.propensities(data, config.data.min_propensity)
    return Scored(data, scores, config, seen, scorer.facts.top_label)


def scored_elsewhere(source: Path | str, request: Request) -> Scored:
    """`source` is a file of scores, or the name of a column."""
    column = [source] if isinstance(source, str) else []
    data, config = request.read(None, False, column)
    scores = data.source.numbers[source][data.rows] if isinstance(source, str) else read_scores(source, data)
    seen = propensities(data, None, config.data.min_propensity)
    if config.data.position and seen is None:
        logging.getLogger(__name__).warning(
            "Without a model or data.propensity, position bias is not corrected."
        )
    return Scored(data, scores, config, seen)
