import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr.cli.options import (
    ConventionName,
    Files,
    Json,
    Metrics,
    OutFolder,
    Overrides,
    Resume,
    training_config,
)
from ltr.cli.terminal import print_json, print_table, print_text
from ltr.errors import InputError, some

if TYPE_CHECKING:
    from ltr.experiments.standings import Standing


def compare(
    config: Annotated[Files, typer.Option(metavar="FILE", help="A config to train. Repeatable.")] = None,
    data: Annotated[
        Files, typer.Option(metavar="FILE", help="Replaces the configs' files. Repeatable.")
    ] = None,
    folds: Annotated[int, typer.Option(min=1, metavar="N", help="1 keeps the config's own split.")] = 5,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Trainings for each fold.")] = 1,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="lightgbm, lightgbm-tuned or catboost. Repeatable."),
    ] = None,
    run: Annotated[Files, typer.Option(metavar="PATH", help="A trained model, to measure on --data.")] = None,
    scores: Annotated[Files, typer.Option(metavar="FILE", help="Any tool's scores for --data.")] = None,
    metric: Metrics = None,
    convention: ConventionName = None,
    overrides: Overrides = None,
    out: OutFolder = None,
    resume: Resume = False,
    json: Json = False,
) -> None:
    """Compare rankers, and say which differences are noise."""
    from ltr.experiments.standings import distinct_names

    if run or scores:
        if config or baseline or not data:
            raise InputError(
                "--run and --scores are measured on --data FILE, without --config or --baseline."
            )
        table = _compare_finished(run or [], scores or [], data, overrides, metric, convention)
    else:
        from ltr.experiments.folder import work_folder

        options: dict[str, object] = {"metrics": metric, "convention": convention}
        options |= {"data.train": data, "data.valid": [], "data.test": []} if data else {}
        paths = dict(zip(distinct_names(config), config, strict=True)) if config else {"default": None}
        configs = {name: training_config(path, overrides, options) for name, path in paths.items()}
        for each in configs.values():
            each.data.check_files()

        from ltr.experiments import compare as experiment

        folder = work_folder("compare", out, resume)
        logging.getLogger(__name__).info(f"Keeping finished folds in {folder}")
        table = experiment.compare(configs, baseline or (), folds, seeds, folder)
    if json:
        print_json({"results": [standing.summary() for standing in table]})
    else:
        _print_standings(table)


def _compare_finished(
    runs: list[Path],
    files: list[Path],
    data: list[Path],
    overrides: Overrides,
    metric: Metrics,
    convention: str | None,
) -> list["Standing"]:
    from ltr.cli.scoring import Source, scored_by_model, scored_elsewhere
    from ltr.experiments.standings import distinct_names, standings
    from ltr.io.read import read_scores

    source = Source(data, overrides, metric or (), convention)
    first = scored_by_model(runs[0], source) if runs else scored_elsewhere(files[0], source)
    unjudged = replace(source, metrics=None)
    others = [scored_by_model(path, unjudged) for path in runs[1:]]
    # Each model may group the rows by another column, so its scores go by way of the input's order.
    scores = [other.data.in_input_order(other.scores)[first.data.rows] for other in others]
    scores += [read_scores(path, first.data) for path in files[not runs :]]
    results = [replace(first, scores=each).measure() for each in (first.scores, *scores)]
    return standings(distinct_names([*runs, *files]), results)


def _print_standings(table: list["Standing"]) -> None:
    first = table[0]
    for metric in first.estimates:
        rows: list[list[object]] = []
        for each in table:
            change = each.differences.get(metric)
            test = [f"{change.estimate:+}", f"{change.p:.3f}"] if change else ["", ""]
            rows.append([each.name, f"{each.estimates[metric]}", *test])
            rows[-1].append(f"{change.wins}/{change.ties}/{change.losses}" if change else "")
            rows[-1].append("" if each.seconds is None else f"{each.seconds:.1f}")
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
