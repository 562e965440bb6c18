"""Gathers the report's result, findings and comparison of runs, and renders page.html."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ltr import __version__
from ltr.config import dump_config
from ltr.config.loading import differences, flattened
from ltr.experiments.judge import best_informed, has_labels_of, shared_evaluator
from ltr.experiments.standings import standings
from ltr.metrics.statistics import Estimate, differences_from
from ltr.report import evidence, plots
from ltr.report.findings import Finding, findings
from ltr.report.importance import Importance
from ltr.report.run import Run


def page(runs: Sequence[Run], importance: Importance | None) -> str:
    """Render the report. Several runs' curves overlay; the details and `importance` are the first run's."""
    first = runs[0]
    return render(
        "page.html",
        names=[run.name for run in runs],
        metric=first.metric,
        best_epoch=first.best_epoch,
        logged=first.curve(first.metric).tolist(),
        result=_result(first) if first.held_out else None,
        findings=[(run.name, *finding) for run in runs for finding in _findings(run)],
        paired=_paired_differences(runs),
        settings=_differing_settings(runs),
        curves=list(evidence.training(runs)),
        valid=evidence.validation(first) if "valid" in first.held_out else None,
        importance=evidence.feature_importance(importance, first) if importance else None,
        config=dump_config(first.config),
    )


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("ltr", "report")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, finalize=_printable)
    jinja.filters["fmt"] = format
    return jinja.get_template(template).render(colors=plots.COLORS, version=__version__, **values)


def _printable(value: object) -> object:
    """Show control characters by their codes, because they could reorder the page's text."""
    if hasattr(value, "__html__"):
        return value
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in format(value))


def _result(run: Run) -> dict[str, Any]:
    split, data = next(iter(run.held_out.items()))
    result, metric, feature = run.results[split], run.metric, run.best_feature
    baselines = {"Constant scores": np.zeros(len(data.rows))}
    if feature:
        baselines[f"Best single feature, “{feature.name}”"] = feature.scores(data)
    per_query = {name: run.measure(split, scores).per_query[metric] for name, scores in baselines.items()}
    return {
        "split": split,
        "estimates": {name: Estimate.of(each.per_query[metric]) for name, each in run.results.items()},
        "baselines": {name: Estimate.of(values) for name, values in per_query.items()},
        "baseline": "sorting by the best single feature" if feature else "constant scores",
        "verdict": differences_from([*per_query.values()][-1], [result.per_query[metric]])[0].verdict,
        "other_metrics": {name: mean for name, mean in list(result.means.items())[1:] if mean is not None},
        "queries": result.counts[metric],
        "skipped": len(data) - result.counts[metric],
        "caption": result.caption,
    }


def _findings(run: Run) -> Iterator[tuple[str, Finding]]:
    if run.failure:
        yield "bad", Finding("The run failed", run.failure)
    elif not run.finished:
        progress = f"It has done {len(run.history)} of at most {run.config.train.epochs} epochs."
        yield "neutral", Finding("The run is unfinished", progress, "`ltr train --resume` continues it.")
    yield from (("bad", finding) for finding in findings(run))
    yield from (("neutral", Finding("Left out", reason)) for reason in run.left_out)


def _paired_differences(runs: Sequence[Run]) -> dict[str, Any] | None:
    first = runs[0]
    for split, data in first.held_out.items():
        comparable = [run for run in runs if split in run.held_out and run.held_out[split].has_lists_of(data)]
        if len(comparable) > 1:
            alike = [run for run in comparable if has_labels_of(run.held_out[split], data)]
            judge = shared_evaluator(first.evaluator(split), [run.evaluator(split) for run in alike])
            judged = best_informed([run.held_out[split] for run in alike])
            results = [judge(judged, run.scores[split]) for run in comparable]
            return {"split": split, "standings": standings([run.name for run in comparable], results)}
    return None


def _differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    settings = [flattened(run.config.model_dump(mode="json")) for run in runs]
    keys = [key for run in runs for key in differences(runs[0].config, run.config)]
    return {key: [each.get(key) for each in settings] for key in keys}
