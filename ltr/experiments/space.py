"""The settings that `ltr tune` searches."""

from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from ltr.config import Config
from ltr.config.base import Section
from ltr.config.loading import Settings, flattened, read_settings, validate, with_setting
from ltr.config.model import OWN_BACKBONE
from ltr.config.unused import refuse_unused, unused_settings
from ltr.errors import InputError
from ltr.own import is_own


class Range(Section):
    """Whole numbers if both ends are written without a point."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, values: dict[str, Any]) -> dict[str, Any]:
        ends = {end: str(values[end]) for end in ("low", "high") if end in values}
        return values | {end: int(text) if text.isdigit() else float(text) for end, text in ends.items()}

    @model_validator(mode="after")
    def _is_ascending(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError
        return self


Space = dict[str, Range | list[Any]]

BUILT_IN: Space = {
    "model.hidden": [[64, 64], [128, 128], [128, 64, 64]],
    "model.noise": Range(low=0.02, high=1.5, log=True),
    "model.dropout": [0.0, 0.1, 0.2, 0.3],
    "model.frequencies": [[], [2.0], [1.0, 2.0], [1.0, 2.0, 4.0]],
    "model.relative": [False, True],
    "model.activation": ["relu", "silu"],
    "train.lr": Range(low=5e-4, high=1e-2, log=True),
    "train.weight_decay": [0.0, 0.03, 0.3],
    "loss.target": ["ndcg", "gain", "softmax"],
}


def built_in_space(config: Config) -> Space:
    """Without what the user wrote, which is obeyed, and what the config cannot take."""
    written = flattened(config.model_dump(exclude_unset=True))
    fixed = {key for key, value in written.items() if value != "auto"}
    if "loss.name" in fixed or config.data.preferences or config.data.propensity:
        fixed.add("loss.target")
    if is_own(config.model.type):
        fixed.update(f"model.{key}" for key in OWN_BACKBONE)
    if config.model.monotone:
        fixed.add("model.activation")
    if config.train.init:
        fixed.update(f"model.{key}" for key in ("hidden", "frequencies", "relative", "activation"))
    return {key: values for key, values in BUILT_IN.items() if key not in fixed}


def read_space(path: Path, config: Config) -> Space:
    """Every choice and both ends of every range are tried on the config now, not hours later."""
    written, space = read_settings(path), Space()
    for key, values in written.items():
        place = getattr(written, "places", {}).get(key, path)
        if key.partition(".")[0] not in ("model", "loss", "sampling", "train"):
            raise InputError(f"{place}: {key} cannot be tuned. Use model.*, loss.*, sampling.* or train.*.")
        try:
            space[key] = values if isinstance(values, list) and values else Range.model_validate(values)
        except ValidationError, TypeError:
            example = "{low: 0.01, high: 1, log: true}"
            raise InputError(f"{place}: {key} needs a list of choices, or a range like {example}.") from None
        for value in _ends(space[key]):
            with_values(config, {key: value}, str(place))
    # One setting may take effect only under some value of another.
    for one in choices(space):
        tried = (with_values(config, other | one) for other in [one, *choices(space)])
        if all(one.keys() & unused_settings(each) for each in tried):
            refuse_unused(with_values(config, one))
    return space


def choices(space: Space) -> list[Settings]:
    """Each choice and each end of a range, as one setting."""
    return [{key: value} for key, options in space.items() for value in _ends(options)]


def _ends(options: Range | list[Any]) -> list[Any]:
    return [options.low, options.high] if isinstance(options, Range) else options


def in_effect(config: Config, values: Settings) -> Settings:
    """The values, with its default for any setting that they leave without effect."""
    unused = unused_settings(with_values(config, values))
    return values | {key: default for key, (default, _) in unused.items()}


def with_values(config: Config, values: Settings, place: str = "the search") -> Config:
    settings = config.model_dump(mode="json", exclude_unset=True)
    for key, value in values.items():
        settings = with_setting(settings, key, value, place)
    return validate(settings)
