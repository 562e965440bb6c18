"""What `auto` stands for, given the training data."""

import math
from dataclasses import asdict

from ltr.columns.times import varying_columns
from ltr.config import Config, ModelConfig, TrainConfig
from ltr.config.base import with_auto_as
from ltr.config.loading import validate
from ltr.config.losses import AutoLoss
from ltr.config.model import OWN_BACKBONE
from ltr.data.dataset import Dataset
from ltr.errors import InputError
from ltr.models.spec import Architecture
from ltr.own import is_own

_MANY_LISTS, _BATCH_ROWS = 1000, 2000
# What a default network gains on few lists, and on many.
_SMALL = {"members": 8, "dropout": 0.2}
_LARGE = {"members": 4, "dropout": 0.1, "relative": True, "activation": "silu", "frequencies": [1.0, 2.0]}
_FREE_AFTER_INIT = {"noise", "adaptive_noise", "dropout"}


def resolve(config: Config, train: Dataset, inherited: Architecture | None = None) -> Config:
    """The config with a value for each `auto`. `inherited` is the architecture of `train.init`."""
    config = config.model_copy(update={"data": config.data.resolved(train.table.origin.roles)})
    if config.data.position:  # One that was found unasked must suit the loss and the metrics too.
        validate(config.model_dump(mode="json"))
    model = _inherit(config.model, inherited) if inherited else _default_model(config.model, train)

    training = _default_training(config, train, model.finetune)
    default = train.feedback.default_loss(train.offsets, distilled=bool(config.data.label_file))
    terms = config.loss.terms
    loss, *plus = (term.resolved(default) if isinstance(term, AutoLoss) else term for term in terms)
    loss = loss.model_copy(update={"plus": plus})
    sampling = with_auto_as(config.sampling, {"max_docs": min(term.max_docs for term in loss.terms)})
    return config.model_copy(update={"model": model, "train": training, "loss": loss, "sampling": sampling})


def _default_training(config: Config, train: Dataset, finetune: bool) -> TrainConfig:
    training, lists = config.train, int(train.has_distinct_labels.sum())
    is_flat_ended, most = training.patience == "auto", 8 if finetune else 64
    if is_numeric := len(train.table.blocks) == 1:  # Numbers are so cheap that a step's calls would rule.
        most = max(most, 2 ** round(math.log2(_BATCH_ROWS / train.lengths.mean())))
    # The default network learns many lists of numbers as well in fewer and longer steps.
    is_default = config.model.hidden == training.batch_size == "auto" and not training.init
    takes_long_steps = is_default and is_numeric and lists >= _MANY_LISTS
    batch_size = 2 ** round(math.log2(lists / (20 if takes_long_steps else 40)))
    training = with_auto_as(training, {"batch_size": min(max(batch_size, 4), most)})
    steps = math.ceil(lists / (int(training.batch_size) * training.accumulate))
    training = with_auto_as(training, {"lr": 0.006 if takes_long_steps and steps < 50 else 0.003})
    values = {"epochs": min(max(math.ceil(800 / steps), 10), 30), "patience": 10, "min_gain": 0.0}
    if lists >= _MANY_LISTS:  # Validation is then steady enough to show when it has gone flat.
        values = {"epochs": 10, "patience": 2 if steps >= 100 else 3, "min_gain": 0.001 * is_flat_ended}
    if finetune:  # A transformer learns what it can in few passes, and then memorises.
        values["epochs"] = min(math.ceil(60 / steps), 4)
    training = with_auto_as(training, values)
    return with_auto_as(training, {"warmup_steps": min(20, int(training.epochs) * steps // 10)})


def _default_model(model: ModelConfig, train: Dataset) -> ModelConfig:
    lists, blocks = int(train.has_distinct_labels.sum()), train.table.blocks
    values = {"hidden": [64, 64], "members": 1, "activation": "relu", "frequencies": [], "relative": False}
    values |= {"dropout": 0.0, "noise": round(min(0.7, 14 / math.sqrt(lists)), 2)}
    values["adaptive_noise"] = model.noise == "auto"
    if is_own(model.type):
        values |= OWN_BACKBONE
    elif model.hidden == "auto":  # Whoever sets the layer sizes gets that plain network.
        values |= _SMALL if lists < _MANY_LISTS else _LARGE
        # On numbers alone, the members take nearly all the time.
        if lists >= _MANY_LISTS and len(blocks) == 1:
            values["members"] = 2
    # A match or a document's date means most beside those of the list's other rows.
    if "text" in blocks or ("times" in blocks and varying_columns(blocks["times"], train)):
        values["relative"] = True
    if model.monotone:
        train.table.schema.directions(model.monotone)  # To refuse a wrong name before any work.
        values["activation"] = "relu"
    return with_auto_as(model, values)


def _inherit(own: ModelConfig, architecture: Architecture) -> ModelConfig:
    inherited = asdict(architecture)
    given = own.model_dump(include=own.model_fields_set)
    written = {key: value for key, value in given.items() if value != "auto"}
    for key in sorted(written.keys() - _FREE_AFTER_INIT):
        if (value := written[key]) != inherited[key]:
            raise InputError(f"model.{key} is {value}, but train.init's is {inherited[key]}. Drop one.")
    inherited["adaptive_noise"] &= "noise" not in written
    return ModelConfig(**inherited | written)
