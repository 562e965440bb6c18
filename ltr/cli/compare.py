import logging
from typing import TYPE_CHECKING, Annotated

import typer

from ltr.cli import options
from ltr.cli.options import ConventionName, Files, Json, Metrics, Names, OutFolder, Overrides, Resume
from ltr.cli.terminal import print_json, print_table, print_text
from ltr.errors import InputError, some

if TYPE_CHECKING:
    from ltr.experiments.standings import Standing


_BASELINE_HELP = "lightgbm, lightgbm-tuned or catboost. Repeatable."
_FOLDS_HELP = "Default: 5. 1 keeps the config's own split."
_SEEN_HELP = "Measure a --run even on lists that it trained on."


def compare(
    config: Annotated[Files, typer.Option(metavar="FILE", help="A config to train. Repeatable.")] = None,
    data: Annotated[Files, typer.Option(metavar="FILE", help="Replaces configs' files. Repeatable.")] = None,
    folds: Annotated[int | None, typer.Option(min=1, metavar="N", help=_FOLDS_HELP)] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Training runs for each fold.")] = 1,
    baseline: Annotated[Names, typer.Option(metavar="NAME", help=_BASELINE_HELP)] = None,
    run: Annotated[Files, typer.Option(metavar="PATH", help="A trained model, to measure on --data.")] = None,
    scores: Annotated[Files, typer.Option(metavar="FILE", help="Any tool's scores for --data.")] = None,
    allow_seen: Annotated[bool, typer.Option("--allow-seen", help=_SEEN_HELP)] = False,
    metric: Metrics = None,
    convention: ConventionName = None,
    overrides: Overrides = None,
    out: OutFolder = None,
    resume: Resume = False,
    json: Json = False,
) -> None:
    """Compare rankers, and say which differences are noise."""
    from ltr.experiments.standings import distinct_names

    if allow_seen and not run:
        raise InputError("--allow-seen has no effect without --run. Drop it.")
    if run or scores:
        if config or baseline or not data:
            raise InputError("--run and --scores need --data FILE, without --config or --baseline.")
        training = {"--folds": folds, "--seeds": seeds > 1, "--out": out, "--resume": resume}
        if unused := [option for option, given in training.items() if given]:
            raise InputError(
                f"{unused[0]} has no effect with --run or --scores, which train nothing. Drop it."
            )
        from ltr.cli.finished import compare_finished
        from ltr.cli.scoring import Source

        source = Source(data, overrides, metric or (), convention)
        table = compare_finished(run or [], scores or [], source, allow_seen)
    else:
        from ltr.experiments.folder import work_folder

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
    if json:
        examination = {"examination": curve} if (curve := table[0].result.examination) else {}
        print_json({"results": [standing.summary() for standing in table]} | examination)
    else:
        _print_standings(table)


def _print_standings(table: list["Standing"]) -> None:
    first = table[0]
    for metric in first.estimates:
        rows: list[list[object]] = []
        for each in table:
            test = ["", "", ""]
            if change := each.differences.get(metric):
                record = f"{change.wins}/{change.ties}/{change.losses}"
                test = [f"{change.estimate:+}", f"{change.p:.3f}", record]
            seconds = "" if each.seconds is None else f"{each.seconds:.1f}"
            rows.append([each.name, f"{each.estimates[metric]}", *test, seconds])
        header = ["", metric, *(["difference", "p", "win/tie/loss"] if table[1:] else [""] * 3)]
        print_table([*header, "" if first.seconds is None else "s"], rows)
        print()
    metric = next(iter(first.estimates))
    for verdict, words in (("better", "Better than"), ("worse", "Worse than"), ("noise", "Within noise of")):
        if names := [each.name for each in table[1:] if each.differences[metric].verdict == verdict]:
            print_text(f"{words} {first.name!r} on {metric}: {some(names, len(names))}.")
    tested = " p is of a paired t-test, Holm-corrected." if table[1:] else ""
    timed = "" if first.seconds is None else " s is the seconds of one training."
    print_text(f"± is the 95% interval over {first.result.counts[metric]:,} queries.{tested}{timed}")
    print_text(first.result.caption)
    if curve := " ".join(f"{at}={value:.2f}" for at, value in first.result.examination.items()):
        print_text(f"All are judged by the mean of the learned curves. Examination by position: {curve}")
