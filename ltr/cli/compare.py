import logging
from typing import Annotated

import typer

from ltr.cli import options
from ltr.cli.options import ConventionName, Files, Json, Metrics, Names, OutFolder, Overrides, Resume
from ltr.errors import InputError

_BASELINE_HELP = "lightgbm, lightgbm-tuned or catboost. Repeatable."
_FOLDS_HELP = "Default: 5. 1 keeps the config's own split."
_COLUMN_HELP = "A column of --data, such as the ranker in production. It is listed first."
_GATE_HELP = "Exit with 3 unless the others are shown to be within this of the first."
_SEEN_HELP = "Measure a --run even on lists that it trained on."


def compare(
    context: typer.Context,
    config: Annotated[Files, typer.Option(metavar="FILE", help="A config to train. Repeatable.")] = None,
    data: Annotated[Files, typer.Option(metavar="FILE", help="Replaces configs' files. Repeatable.")] = None,
    folds: Annotated[int | None, typer.Option(min=1, metavar="N", help=_FOLDS_HELP)] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Training runs for each fold.")] = 1,
    baseline: Annotated[Names, typer.Option(metavar="NAME", help=_BASELINE_HELP)] = None,
    run: Annotated[Files, typer.Option(metavar="PATH", help="A trained model, to measure on --data.")] = None,
    scores: Annotated[Files, typer.Option(metavar="FILE", help="Any tool's scores for --data.")] = None,
    score_column: Annotated[Names, typer.Option(metavar="NAME", help=_COLUMN_HELP)] = None,
    gate: Annotated[float | None, typer.Option(min=0, max=1, metavar="MARGIN", help=_GATE_HELP)] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also compare within each segment.")
    ] = None,
    allow_seen: Annotated[bool, typer.Option("--allow-seen", help=_SEEN_HELP)] = False,
    metric: Metrics = None,
    convention: ConventionName = None,
    overrides: Overrides = None,
    out: OutFolder = None,
    resume: Resume = False,
    json: Json = False,
) -> None:
    """Compare rankers, and say which differences are noise."""
    from ltr.experiments.folder import work_folder
    from ltr.experiments.standings import distinct_names

    if allow_seen and not run:
        raise InputError("--allow-seen has no effect without --run. Drop it.")
    finished = [*(run or ()), *(scores or ()), *(score_column or ())]
    if gate is not None and (len(finished) or len(config or ["default"]) + len(baseline or ())) < 2:
        raise InputError("--gate sets a candidate against the first ranker. Name both, the older one first.")
    if finished:
        if config or baseline or not data:
            raise InputError(
                "--run, --scores and --score-column need --data FILE, without --config or --baseline."
            )
        training = {"--folds": folds, "--seeds": seeds > 1, "--resume": resume}
        if unused := [option for option, given in training.items() if given]:
            raise InputError(
                f"{unused[0]} has no effect with --run or --scores, which train nothing. Drop it."
            )
        from ltr.cli.finished import compare_finished
        from ltr.cli.scoring import Source

        folder = work_folder("compare", out, resume=False, make=False) if out else None
        source = Source(data, overrides, metric or (), convention, None, by, score_column or ())
        # A gate must know which ranker was named first. The parameters stand in the order typed.
        files_first = gate is not None and [*context.params].index("scores") < [*context.params].index("run")
        table = compare_finished(run or [], scores or [], source, allow_seen, files_first)
    else:
        if by:
            raise InputError("--by needs finished rankers. Train them, and pass each as --run.")
        settings: dict[str, object] = {"metrics": metric, "convention": convention}
        settings |= {"data.train": data, "data.valid": [], "data.test": []} if data else {}
        paths = dict(zip(distinct_names(config), config, strict=True)) if config else {"default": None}
        configs = {name: options.training_config(path, overrides, settings) for name, path in paths.items()}
        for each in configs.values():
            each.data.check_files()

        from ltr.experiments import compare as experiment

        folder = work_folder("compare", out, resume)
        logging.getLogger(__name__).info(f"Keeping finished folds in {folder}")
        table = experiment.compare(configs, baseline or (), folds or 5, seeds, folder)
    from ltr.cli.standings import show
    from ltr.experiments.results import write_results

    if folder:
        write_results(table, work_folder("compare", folder, resume=True))
        logging.getLogger(__name__).info(f"Wrote the results to {folder}")
    if not show(table, gate, by, json):
        raise typer.Exit(3)
