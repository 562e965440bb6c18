from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import ConfigFile, Json, OutFolder, Overrides, Resume, Train, Valid, training_config
from ltr.cli.terminal import print_json, print_table, print_text
from ltr.errors import InputError, needing


def tune(
    config: ConfigFile = None,
    data: Train = None,
    valid: Valid = None,
    space: Annotated[Path | None, typer.Option(metavar="FILE", help="What to search, in YAML.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, metavar="N", help="In all. Default: 30.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0.001, metavar="N", help="A time budget.")] = None,
    overrides: Overrides = None,
    out: OutFolder = None,
    resume: Resume = False,
    json: Json = False,
) -> None:
    """Search for better settings, and write the best config."""
    from ltr.experiments.folder import work_folder
    from ltr.experiments.space import built_in_space, read_space

    settings = training_config(config, overrides, {"data.train": data, "data.valid": valid})
    settings.with_data(test=[]).data.check_files()
    if not (searched := read_space(space, settings) if space else built_in_space(settings)):
        raise InputError("There is nothing to search. Leave settings out of the config, or use --space.")
    with needing("tune"):
        from ltr.experiments import tune as search

    budget = trials or (None if minutes else 30), minutes and 60 * minutes
    result = search.tune(settings, searched, *budget, work_folder("tune", out, resume))
    if json:
        return print_json(asdict(result) | {"config_file": str(result.config_file)})
    if result.settings:
        rows = [[key, str(value)] for key, value in result.settings.items()]
        print_table(["setting", "best"], rows, left=2)
        print()
    untuned = "" if result.untuned is None else f", from {result.untuned:.4f} untuned"
    best = f"validation {result.metric} {result.best:.4f}{untuned}"
    caveat = "The best of many is an optimistic estimate, so confirm it on other queries."
    print_text(f"Best of {result.trials} trials ({result.pruned} pruned): {best}. {caveat}")
    print(f"Next: ltr train --config {result.config_file}")
