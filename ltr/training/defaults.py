"""What `auto` stands for, given the training data."""

import math
from dataclasses import asdict
from typing import Any

from ltr.config import Config, ModelConfig
from ltr.config.base import with_auto_as
from ltr.config.losses import AutoLoss
from ltr.data.dataset import Dataset
from ltr.errors import InputError
from ltr.models.spec import Architecture

_MANY_LISTS = 1000
_FREE_AFTER_INIT = {"noise", "dropout", "mute"}


def resolve(config: Config, train: Dataset, inherited: Architecture | None = None) -> Config:
    """The config with a value for each `auto`. `inherited` is the architecture of `train.init`."""
    lists = int(train.has_distinct_labels.sum())
    model = (
        _inherit(config.model, inherited) if inherited else with_auto_as(config.model, _model(config, lists))
    )

    training = with_auto_as(config.train, {"batch_size": _clip(2 ** round(math.log2(lists / 40)), 4, 64)})
    steps = math.ceil(lists / (int(training.batch_size) * training.accumulate))
    training = with_auto_as(training, {"epochs": _clip(math.ceil(800 / steps), 10, 30)})
    training = with_auto_as(training, {"warmup_steps": min(20, int(training.epochs) * steps // 10)})

    default = train.feedback.default_loss(train.offsets, distilled=bool(config.data.label_file))
    loss, *plus = (
        each.resolved(default) if isinstance(each, AutoLoss) else each for each in config.loss.terms
    )
    loss = loss.model_copy(update={"plus": plus})
    sampling = with_auto_as(config.sampling, {"max_docs": min(term.max_docs for term in loss.terms)})
    return config.model_copy(update={"model": model, "train": training, "loss": loss, "sampling": sampling})


def _model(config: Config, lists: int) -> dict[str, Any]:
    plain = {"hidden": [64, 64], "members": 1, "activation": "relu", "frequencies": [], "relative": False}
    plain |= {"dropout": 0.0, "noise": round(min(0.7, 14 / math.sqrt(lists)), 2)}
    if config.model.hidden != "auto":  # Whoever lays out a network gets that plain network.
        return plain
    if lists < _MANY_LISTS:
        return plain | {"members": 8, "dropout": 0.2}
    return plain | {
        "members": 4,
        "dropout": 0.1,
        "relative": True,
        "activation": "silu",
        "frequencies": [1.0, 2.0],
    }


def _inherit(own: ModelConfig, architecture: Architecture) -> ModelConfig:
    inherited = asdict(architecture)
    written = {
        key: value for key, value in own.model_dump(include=own.model_fields_set).items() if value != "auto"
    }
    for key in sorted(written.keys() - _FREE_AFTER_INIT):
        if written[key] != inherited[key]:
            raise InputError(
                f"model.{key} is {written[key]}, but train.init's model has {inherited[key]}. "
                "Drop one of the two settings."
            )
    return ModelConfig(**inherited | written)


def _clip(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))
