"""The data that a command names, with scores from a model or from a file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltr.cli.options import reading_config
from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.data.read import read_dataset, read_scores


@dataclass(frozen=True)
class Scored:
    data: Dataset
    scores: np.ndarray
    config: Config
    top_label: float = 0


def scored_by_model(checkpoint: Path, paths: list[Path], overrides: list[str] | None) -> Scored:
    from ltr.models.checkpoint import load_model
    from ltr.training.devices import pick_device

    scorer = load_model(checkpoint)
    config = reading_config(overrides, scorer.config)
    data = read_dataset(paths, scorer.facts.schema)
    scores = scorer.to(pick_device(config.train.device)).score(data)
    return Scored(data, scores, config, scorer.facts.top_label)


def scored_by_file(scores: Path, paths: list[Path], overrides: list[str] | None) -> Scored:
    config = reading_config(overrides)
    data = read_dataset(paths)
    return Scored(data, read_scores(scores, data), config)
