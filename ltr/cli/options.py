"""Options that several commands share."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ltr import own
from ltr.errors import InputError
from ltr.metric_names import CONVENTIONS

if TYPE_CHECKING:
    from ltr.config import Config

Data = Annotated[list[Path], typer.Option("--data", metavar="FILE", help="The data. Repeat for more files.")]
Names = list[str] | None
Overrides = Annotated[Names, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")]
Files = list[Path] | None
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A YAML config.")]
Train = Annotated[Files, typer.Option("--data", metavar="FILE", help="Training data. Repeatable.")]
Valid = Annotated[Files, typer.Option(metavar="FILE", help="Picks the best epoch. Default: held out.")]
OutFolder = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a new folder under runs/.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the work in --out, or the newest.")]
_METRIC_HELP = "Such as ndcg@10, map, mrr, recall(rel=2)@5. Repeatable."
Metrics = Annotated[Names, typer.Option("--metric", metavar="NAME", help=_METRIC_HELP)]
ConventionName = Annotated[str | None, typer.Option(metavar="NAME", help=", ".join(CONVENTIONS))]
CHECKPOINT = typer.Option(metavar="PATH", help="A run folder or its model file.")


def training_config(path: Path | None, overrides: Names, options: dict[str, object]) -> Config:
    """The config file under `--set` overrides, and then under `options`, which maps dotted keys to values."""
    from ltr.config import load_config

    given = {key: value for key, value in options.items() if value is not None}
    settings = [f"{key}={json.dumps(value, default=str, ensure_ascii=False)}" for key, value in given.items()]
    config = load_config(path, [*(overrides or ()), *settings])
    if any(map(own.is_own, [config.model.type, *config.metrics, *(term.name for term in config.loss.terms)])):
        # The user's own code need not be installed.
        sys.path += [str(folder.resolve()) for folder in (path.parent if path else Path(), Path())]
        config.allowing_own_parts()
    if not config.train.init:
        return config
    from ltr.training.inherit import with_inherited_data

    return with_inherited_data(config)


def allow_typed(overrides: Sequence[str] | None, metrics: Sequence[str] | None = None) -> None:
    """A command that does not train runs only such code of the user's as its options name."""
    settings = [each for each in overrides or () if each.startswith(("model.type=", "metrics="))]
    for name in re.findall(own.NAME, " ".join([*settings, *(metrics or ())])):
        own.allow(name)
        sys.path.append(str(Path.cwd()))


def reading_config(overrides: Sequence[str] | None, base: dict[str, Any] | None = None) -> Config:
    """For a command that only reads data, and so takes only `data` settings over those of `base`."""
    from ltr.config import load_config

    for override in overrides or ():
        if not override.startswith(("data.", "train.device=", "model.type=")):
            raise InputError(f"--set {override}: this command takes only data.KEY=VALUE settings.")
    config = load_config(None, overrides or (), base)
    # Only training looks for a position column, since only it can learn the bias.
    return config.with_data(position=config.data.column("position"))
