"""Settings that another setting leaves without effect. A default is no request, so it is never one."""

from collections.abc import Iterator
from typing import Any

from ltr.config.base import Section
from ltr.config.losses import Loss
from ltr.config.model import OWN_BACKBONE
from ltr.config.sections import Config
from ltr.errors import InputError
from ltr.own import is_own


def unused_settings(config: Config) -> dict[str, tuple[Any, str]]:
    """By dotted key: each one's default, and the cause."""
    return {
        f"{prefix}.{key}": (default, cause)
        for prefix, section, keys, cause in _conditions(config)
        for key in keys
        if getattr(section, key) != (default := type(section).model_fields[key].default)
    }


def refuse_unused(config: Config, is_run: bool = True) -> None:
    if config.train.log_to and not is_run:
        raise InputError(
            "train.log_to logs single runs, not this command's many. Pass --set train.log_to=null."
        )
    for key, (_, cause) in unused_settings(config).items():
        raise InputError(f"{key} has no effect {cause}. Remove it.")


def _conditions(config: Config) -> Iterator[tuple[str, Section, list[str], str]]:
    on_preferences = "with data.preferences"
    for index, term in enumerate(config.loss.terms):
        prefix = "loss.plus" if index else "loss"
        if config.data.preferences:
            yield prefix, term, [key for key in term.options if key != "normalize"], on_preferences
        if term.name == "focal" and term.options["weighting"] == "gap":
            yield prefix, term, ["gamma"], "with `weighting: gap`, which takes no power"
    if (supcon := config.loss.supcon) and supcon.scope != "memory":
        yield "loss.supcon", supcon, ["memory"], "unless loss.supcon.scope is memory"
    if not config.train.init and is_own(config.model.type):
        cause = "with a backbone of your own, whose settings are model.options"
        # A stored config has `auto` written out as what such a backbone amounts to.
        keys = [key for key, value in OWN_BACKBONE.items() if getattr(config.model, key) != value]
        yield "model", config.model, keys, cause
    elif not config.train.init:
        yield "model", config.model, ["options"], "unless model.type is a backbone of your own"
    if config.model.type != "attention" and not config.train.init:
        attention = config.model.attention
        yield "model.attention", attention, list(dict(attention)), "unless model.type is attention"
    if not (config.model.pretrained or config.train.init):
        yield "model", config.model, ["finetune"], "without a cross-encoder in model.pretrained"
    if not (config.model.finetune or config.train.init):
        yield "train", config.train, ["finetune_lr"], "without model.finetune"
    if config.data.preferences:
        cause = f"{on_preferences}, whose lists are never sampled"
        yield "sampling", config.sampling, ["negatives_per_positive"], cause
        if config.sampling.max_docs not in (None, Loss.max_docs):  # A stored config has `auto` written out.
            yield "sampling", config.sampling, ["max_docs"], cause
