"""The rule that fits the settings a user left out to the size of the training data."""

import math
from typing import Any

import numpy as np

from ltr.config import Config, ModelConfig
from ltr.config.base import with_fallbacks
from ltr.config.losses import ListMLE, Loss
from ltr.data.dataset import Dataset
from ltr.errors import InputError

_MANY_LISTS = 1000
_FREE_AFTER_INIT = {"noise", "dropout", "mute"}


def with_defaults(config: Config, train: Dataset, inherited: ModelConfig | None = None) -> Config:
    """A setting that was written is never changed. `inherited` is the network of `train.init`."""
    lists = int(train.teaches.sum())
    model = (
        _inherit(config.model, inherited)
        if inherited
        else with_fallbacks(config.model, _model(config, lists))
    )

    training = with_fallbacks(config.train, {"batch_size": _clip(2 ** round(math.log2(lists / 40)), 4, 64)})
    steps = math.ceil(lists / (training.batch_size * training.accumulate))
    training = with_fallbacks(training, {"epochs": _clip(math.ceil(800 / steps), 10, 30)})
    training = with_fallbacks(training, {"warmup_steps": min(20, training.epochs * steps // 10)})

    loss, sampling = _loss(config, train), config.sampling
    if any(term.name in ("neural_ndcg", "wassrank") for term in loss.terms):
        sampling = with_fallbacks(sampling, {"max_docs": 256})
    return config.model_copy(update={"model": model, "train": training, "loss": loss, "sampling": sampling})


def _model(config: Config, lists: int) -> dict[str, Any]:
    noise = {"noise": round(min(0.7, 14 / math.sqrt(lists)), 2)}
    if "hidden" in config.model.model_fields_set:  # Whoever lays out a network gets that plain network.
        return noise
    if lists < _MANY_LISTS:
        return noise | {"members": 8, "dropout": 0.2}
    return noise | {
        "members": 4,
        "dropout": 0.1,
        "relative": True,
        "activation": "silu",
        "frequencies": [1.0, 2.0],
    }


def _inherit(own: ModelConfig, inherited: ModelConfig) -> ModelConfig:
    for key in sorted(own.model_fields_set - _FREE_AFTER_INIT):
        if getattr(own, key) != getattr(inherited, key):
            raise InputError(
                f"model.{key} is {getattr(own, key)}, but train.init's model has {getattr(inherited, key)}. "
                "Drop one of the two settings."
            )
    return with_fallbacks(own, dict(inherited))


def _loss(config: Config, train: Dataset) -> Loss:
    """A loss that is named is exactly its formula."""
    loss = config.loss
    if "name" in loss.model_fields_set:
        return loss
    if config.data.preferences:
        return ListMLE(name="listmle")
    target = "ndcg"
    if not (config.data.propensity or _are_rates(train.labels)):
        has_no_gain = np.maximum.reduceat(train.labels, train.offsets[:-1]) <= 0
        if config.data.label_file or (has_no_gain & train.teaches).mean() > 0.5:
            target = "softmax"
    return with_fallbacks(loss, {"name": "listnet", "target": target})


def _are_rates(labels: np.ndarray) -> bool:
    return bool(labels.min() >= 0 and labels.max() <= 1)


def _clip(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))
