from typing import Annotated

import typer

from ltr.cli import options
from ltr.cli.options import ConfigFile, Files, Json, OutFolder, Overrides, Resume, Train, Valid
from ltr.cli.terminal import print_json, print_results, print_text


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
    from ltr.distributed import process_group
    from ltr.training.folder import RunFolder

    # The processes meet before any check, so that none waits for one that has refused its input.
    with process_group() as group:
        folder = RunFolder(out) if out else RunFolder.newest() if resume and group.rank == 0 else None
        if folder and group.rank == 0:
            folder.check_free(resume)
        stored = folder.config_file if folder and resume and folder.config_file.exists() else None
        files: dict[str, object] = {"data.train": data, "data.valid": valid, "data.test": test}
        # A resumed run's config may lie only on rank 0's node, so all take that one's.
        settings = group.all_gather(options.training_config(config or stored, overrides, files))[0]
        settings.data.check_files()

        from ltr.training.run import run

        if not (finished := run(settings, folder, resume, group)):
            return
    folder, fitted = finished
    results = fitted.results
    curve = fitted.model.position_bias.by_position() if fitted.model.position_bias else {}
    if json:
        paths = {"run": str(folder.path), "checkpoint": str(folder.model_file)}
        splits = {name: results[name].summary() if name in results else None for name in ("valid", "test")}
        examination = {"examination": curve} if curve else {}
        return print_json({**paths, "best_epoch": fitted.best_epoch, **splits, **examination})
    if results:
        print_results(list(results.items()))
    if curve:
        print_text("Examination by position: " + " ".join(f"{at}={value:.2f}" for at, value in curve.items()))
    print(f"Kept epoch {fitted.best_epoch} of {len(fitted.history)} in {folder.model_file}")
    if fitted.model is not fitted.selected:
        print("It was refitted on train and valid. The valid row is from before that.")
