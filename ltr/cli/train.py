from typing import Annotated

import typer

from ltr.cli.options import (
    ConfigFile,
    Files,
    Json,
    OutFolder,
    Overrides,
    Resume,
    Train,
    Valid,
    training_config,
)
from ltr.cli.terminal import leads, print_json, print_results, print_text


def train(
    config: ConfigFile = None,
    data: Train = None,
    valid: Valid = None,
    test: Annotated[Files, typer.Option(metavar="FILE", help="Measured once, at the end.")] = None,
    overrides: Overrides = None,
    out: OutFolder = None,
    resume: Resume = False,
    json: Json = False,
) -> None:
    """Train a ranker and report its metrics."""
    from ltr.training.folder import RunFolder

    folder = RunFolder(out) if out else RunFolder.newest() if resume else None
    if folder and leads():
        folder.check_free(resume)
    if folder and resume and config is None and folder.config_file.exists():
        config = folder.config_file
    settings = training_config(
        config, overrides, {"data.train": data, "data.valid": valid, "data.test": test}
    )
    settings.data.check_files()

    from ltr.training.run import run

    if not (result := run(settings, folder, resume)):
        return
    curve = result.model.examination_by_position()
    if json:
        summary = {"run": str(result.folder.path), "checkpoint": str(result.folder.model_file)}
        summaries = {name: evaluation.summary() for name, evaluation in result.results.items()}
        extras = {"examination": curve} if curve else {}
        print_json(
            summary | {"best_epoch": result.best_epoch, "valid": None, "test": None} | summaries | extras
        )
        return
    if result.results:
        print_results(list(result.results.items()))
    if curve:
        print_text(
            "Examination by position: " + " ".join(f"{at}={chance:.2f}" for at, chance in curve.items())
        )
    print(f"Kept epoch {result.best_epoch} of {result.epochs} in {result.folder.model_file}")
    if settings.train.refit and "valid" in result.results:
        print("It was refitted on train and valid. The valid row is from before that.")
