"""Options that several commands share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr.errors import InputError

if TYPE_CHECKING:
    from ltr.config import Config

Data = Annotated[list[Path], typer.Option("--data", metavar="FILE", help="The data. Repeat for more files.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")]
CHECKPOINT = typer.Option(metavar="PATH", help="A run folder or its model file.")


def as_overrides(values: dict[str, object]) -> list[str]:
    """Options that are shorthand for settings, where they were given."""
    given = {key: value for key, value in values.items() if value is not None}
    return [f"{key}={json.dumps(value, default=str, ensure_ascii=False)}" for key, value in given.items()]


def reading_config(overrides: Sequence[str] | None, remembered: "Config | None" = None) -> "Config":
    """The config of a command that only reads data, and so takes only `data` settings."""
    from ltr.config import load_config

    for override in overrides or ():
        if not override.startswith(("data.", "train.device=")):
            raise InputError(f"--set {override}: this command takes only data.KEY=VALUE settings.")
    return load_config(None, ["train.device=auto", *(overrides or ())], remembered)
