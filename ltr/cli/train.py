from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import Json, Overrides, as_overrides
from ltr.cli.terminal import print_json, print_results

Files = list[Path] | None


def train(
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML config.")] = None,
    data: Annotated[Files, typer.Option(metavar="FILE", help="Training data. Repeatable.")] = None,
    valid: Annotated[
        Files, typer.Option(metavar="FILE", help="Picks the best epoch. Default: held out.")
    ] = None,
    test: Annotated[Files, typer.Option(metavar="FILE", help="Measured once, at the end.")] = None,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder under runs/.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run in --out, or the newest.")
    ] = False,
    json: Json = False,
) -> None:
    """Train a ranker and report its metrics."""
    from ltr.config import load_config
    from ltr.training.folder import RunFolder

    folder = RunFolder(out) if out else RunFolder.newest() if resume else None
    if folder:
        folder.check_free(resume)
        if config is None and folder.config_file.exists():
            config = folder.config_file
    files = as_overrides({"data.train": data, "data.valid": valid, "data.test": test})
    settings = load_config(config, [*(overrides or ()), *files])
    settings.data.check_files()

    from ltr.training.run import run

    result = run(settings, folder, resume)
    if json:
        summaries = {name: evaluation.summary() for name, evaluation in result.results.items()}
        places = {"run": str(result.folder.path), "checkpoint": str(result.folder.model_file)}
        print_json(places | {"best_epoch": result.best_epoch, "valid": None, "test": None} | summaries)
        return
    if result.results:
        print_results(result.results)
    print(f"Kept epoch {result.best_epoch} of {result.epochs} in {result.folder.model_file}")
