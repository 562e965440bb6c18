"""Print docs/config.md from the config's models."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ltr.config import Config, DataConfig, ModelConfig, SamplingConfig, SupConConfig, TrainConfig
from ltr.config.losses import Loss
from ltr.config.model import AttentionConfig
from ltr.registry import LOSSES, load

INTRODUCTION = """\
# Config reference

<!-- Written by `make docs` from ltr/config/. -->

A config is YAML, and every key is optional. `--set KEY=VALUE` overrides one, as in `--set train.lr=0.001`.
Paths in a config start at its folder, and paths on the command line at the working folder. The training
data decides a key that is `auto`: see [the default model](training.md#the-default-model). The `auto` loss
takes `listnet`'s keys.
"""
SECTIONS = {"data": DataConfig, "model": ModelConfig, "model.attention": AttentionConfig}
SECTIONS |= {"sampling": SamplingConfig, "train": TrainConfig, "loss.supcon": SupConConfig}


def section(title: str, model: type[BaseModel], keys: Iterable[str]) -> Iterator[str]:
    yield from (f"## {title}", "", "| key | default | meaning |", "|---|---|---|")
    for key in keys:
        field = model.model_fields[key]
        default = field.get_default(call_default_factory=True, validated_data={})
        shown = json.dumps(to_jsonable_python(default)).replace('"', "")
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        meaning = re.sub(r"\s+", " ", field.description or "")
        yield f"| `{key}` | `{shown}` | {meaning}{listed} |"
    yield ""


def lines() -> Iterator[str]:
    yield INTRODUCTION
    yield from section("Top level", Config, ["metrics", "convention"])
    for name, model in SECTIONS.items():
        yield from section(f"`{name}`", model, [key for key in model.model_fields if key != "attention"])
    yield from section("`loss`", Loss, Loss.model_fields)
    for name in LOSSES:
        model = load(LOSSES, name)
        if own := [key for key in model.model_fields if key not in Loss.model_fields]:
            yield from section(f"`loss`: `{name}`", model, own)


if __name__ == "__main__":
    print("\n".join(lines()), end="")
