"""Compare finished runs and score files on one test file."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ltr.cli.scoring import Scored, Source, scored_by, scored_elsewhere
from ltr.data.dataset import Dataset
from ltr.data.digests import share_in
from ltr.errors import InputError
from ltr.experiments.judge import best_informed, has_labels_of, shared_evaluator
from ltr.experiments.standings import Standing, distinct_names, standings
from ltr.io.scores import read_scores

if TYPE_CHECKING:
    from ltr.models.scorer import Scorer

_CHANCE_OVERLAP = 0.05  # A few lists recur in any large collection.


def compare_finished(
    runs: list[Path], files: list[Path], source: Source, allow_seen: bool, files_first: bool
) -> list[Standing]:
    """The source's score columns come first, since they stand for the ranker in production."""
    columns = source.score_columns
    by_runs = _scored_runs(runs, source, allow_seen) if runs else []
    judge = by_runs[0] if runs else scored_elsewhere(columns[0] if columns else files[0], source)
    data, paths = judge.data, [*files, *runs] if files_first else [*runs, *files]
    # Each model may group the rows by another column, so its scores go by way of the input's order.
    of_runs = [each.data.in_input_order(each.scores)[data.rows] for each in by_runs]
    of_files = [read_scores(path, data) for path in files]
    scores = [data.table.extras[name][data.rows] for name in columns]
    scored = [
        replace(judge, scores=each)
        for each in scores + (of_files + of_runs if files_first else of_runs + of_files)
    ]
    table = standings([*columns, *distinct_names(paths)], [each.measure() for each in scored])
    if not (column := source.segment):
        return table
    return [
        replace(row, segments=each.by_segment(column, row.result))
        for row, each in zip(table, scored, strict=True)
    ]


def _scored_runs(runs: list[Path], source: Source, allow_seen: bool) -> list[Scored]:
    """The first has the data and the evaluator that judge all."""
    from ltr.models.checkpoint import load_model
    from ltr.training.position_check import check_identified

    models, scored = [load_model(path) for path in runs], list[Scored]()
    for path, model in zip(runs, models, strict=True):
        own = source
        if scored:  # The file need not have the labels of a model that learned from others.
            judge = scored[0].evaluator
            own = replace(source, metrics=judge.metrics if _labels(model) == _labels(models[0]) else None)
        scored.append(scored_by(model, own))
        if not allow_seen and _has_seen(model, scored[-1].data, source.paths):
            raise InputError(
                f"{scored[-1].data}: {path} trained on these lists, which inflates its result. "
                "Compare on other queries, or pass --allow-seen."
            )
    first = scored[0]
    alike = [each for each in scored if has_labels_of(each.data, first.data)]
    if len(alike) < len(scored):
        logging.getLogger(__name__).info(
            f"The runs learned from different labels. Those of {runs[0]} judge all."
        )
    evaluator = shared_evaluator(first.evaluator, [each.evaluator for each in alike])
    evaluator = replace(evaluator, top_label=max(each.evaluator.top_label for each in alike))
    data = best_informed([each.data for each in alike])
    if evaluator.curve:
        check_identified(next(m for m, each in zip(models, scored, strict=True) if each.data is data), data)
    return [replace(first, data=data, evaluator=evaluator), *scored[1:]]


def _labels(model: Scorer) -> list[object]:
    settings = model.spec.label_settings
    return [
        model.spec.schema.roles.get("label"),
        *map(settings.get, ("label", "grades")),
        settings.get("preferences"),
    ]


def _has_seen(model: Scorer, data: Dataset, paths: list[Path]) -> bool:
    if model.spec.trained_lists:
        return share_in(model.spec.trained_lists, data) > _CHANCE_OVERLAP
    trained_on = {Path(path).resolve() for path in model.record.get("data", {}).get("train", ())}
    return any(path.resolve() in trained_on for path in paths)
