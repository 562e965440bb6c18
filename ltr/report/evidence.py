"""The report's lower sections: training curves, and what the model does on validation lists."""

from collections.abc import Iterator, Sequence

import numpy as np

from ltr.data.dataset import Dataset
from ltr.metric_names import needs_labels
from ltr.metrics.statistics import Estimate
from ltr.report import plots
from ltr.report.html import Markup, figure, section, table, tag
from ltr.report.importance import Importance
from ltr.report.run import Run

_CUTOFFS = (1, 2, 3, 5, 10, 20, 50)
_BARS = (
    "Scores are centred on their list's mean. Boxes span their middle half, and whiskers nine tenths. "
    "Other bars are 95% intervals."
)
_PLOTTED_ROWS = 20_000
_FEATURES_SHOWN, _QUERIES_SHOWN, _DOCS_SHOWN = 20, 6, 5


def training(runs: Sequence[Run], legend: Markup) -> Iterator[Markup]:
    titles = {
        runs[0].metric: (f"Validation {runs[0].metric}", "higher is better"),
        "loss": ("Training loss", "mean over the epoch"),
        "top_one_kl": ("Top-one KL", "0 is a perfect fit"),
        "lr": ("Learning rate", "at the epoch's end"),
        "grad_norm": ("Gradient norm", "before clipping"),
    }
    figures = [
        figure(*title, plots.over_epochs(runs, key))
        for key, title in titles.items()
        if any(len(run.curve(key)) for run in runs)
    ]
    if any(curves := [run.model.examination_by_position() if run.model else {} for run in runs]):
        figures.append(figure("Position bias", "learned chance of a look", plots.position_bias(curves)))
    if figures:
        yield section(
            "Training", "A dot marks the epoch that was kept.", legend, tag("div", *figures, kind="grid")
        )


def validation(run: Run, importance: Importance | None, whose: str) -> Iterator[Markup]:
    if "valid" not in run.held_out:
        return
    valid, results = run.held_out["valid"], run.results["valid"].per_query[run.metric]
    labelled = needs_labels(run.config.metrics)
    figures = [*(_label_figures(run, valid) if labelled else ()), *_query_figures(run, valid, results)]
    yield section(f"Validation{whose}", _BARS, tag("div", *figures, kind="grid"))
    if importance:
        yield _importance(importance, run, whose)
    worst = np.argsort(np.where(valid.teaches, results, np.nan), kind="stable")[:_QUERIES_SHOWN]
    cards = [
        _query(run, valid, int(place), results[place]) for place in worst if not np.isnan(results[place])
    ]
    note = (
        f"Each shows its first {_DOCS_SHOWN} documents" + ", then the best that were ranked lower" * labelled
    )
    yield section(f"Worst validation queries{whose}", f"{note}.", tag("div", *cards, kind="grid"))


def _label_figures(run: Run, valid: Dataset) -> Iterator[Markup]:
    assert run.model is not None
    few = valid.at_most(_PLOTTED_ROWS)
    note = "centred" + f", {len(few):,} lists" * (len(few) < len(valid))
    for title, model in (("Scores before training", run.untrained()), ("Scores after", run.model)):
        scores = few.centered(model.score(few))
        yield figure(title, note, plots.scores_by_label(scores, few.labels, model is run.model))
    cutoffs = [k for k in _CUTOFFS if k <= valid.lengths.max()]
    estimates = [Estimate.of(values) for values in run.ndcg_at(cutoffs).per_query.values()]
    yield figure("NDCG by cutoff", "", plots.with_intervals(list(map(str, cutoffs)), estimates, "k"))


def _query_figures(run: Run, valid: Dataset, results: np.ndarray) -> Iterator[Markup]:
    lengths, results = valid.lengths[~np.isnan(results)], results[~np.isnan(results)]
    starts = np.unique(np.quantile(lengths, [0, 0.2, 0.4, 0.6, 0.8], method="inverted_cdf"))
    bands = starts.searchsorted(lengths, "right") - 1
    spans = [(lengths[bands == band].min(), lengths[bands == band].max()) for band in range(len(starts))]
    names = [f"{low}-{high}" if low < high else f"{low}" for low, high in spans]
    estimates = [Estimate.of(results[bands == band]) for band in range(len(starts))]
    yield figure(f"{run.metric} by list length", "", plots.with_intervals(names, estimates, "documents"))
    yield figure(f"Queries by {run.metric}", "", plots.distribution(results, run.metric))


def _importance(importance: Importance, run: Run, whose: str) -> Markup:
    shown = dict(list(importance.drops.items())[:_FEATURES_SHOWN])
    ends = np.array(
        [[drop.mean - (drop.margin or 0), drop.mean + (drop.margin or 0)] for drop in shown.values()]
    )
    low, high = min(ends.min(), 0), max(ends.max(), 1e-9)

    def stretch(kind: str, one: float, other: float) -> Markup:
        left, width = (min(one, other) - low) / (high - low), abs(one - other) / (high - low)
        return tag("i", kind=kind, style=f"left:{left:.2%};width:{width:.2%}")

    rows = [
        [name, tag("div", stretch("bar", 0, drop.mean), stretch("whisker", *span), kind="track"), f"{drop}"]
        for (name, drop), span in zip(shown.items(), ends, strict=True)
    ]
    valid = run.held_out["valid"]
    lists = (
        f"a sample of {importance.lists:,}"
        if importance.lists < valid.teaches.sum()
        else f"{importance.lists:,}"
    )
    note = f"The fall in {run.metric} when a feature is shuffled, on {lists} validation queries."
    note += " Features that stand in for each other all look small."
    note += f" The table file has all {len(importance.drops):,}." * (len(shown) < len(importance.drops))
    return section(f"Feature importance{whose}", note, table(["feature", "", "fall"], rows, "importance"))


def _query(run: Run, valid: Dataset, place: int, result: float) -> Markup:
    span = slice(*valid.offsets[place : place + 2])
    order = np.argsort(-run.scores["valid"][span], kind="stable")
    rows, scores = valid.rows[span][order], run.scores["valid"][span][order]
    labels = np.zeros(len(rows)) if valid.source.labels is None else valid.source.labels[rows]
    missed = _DOCS_SHOWN + np.argsort(-labels[_DOCS_SHOWN:], kind="stable")[:2]
    shown = np.concatenate(
        [np.arange(len(rows))[:_DOCS_SHOWN], np.sort(missed[labels[missed] > labels.min()])]
    )
    lines = []
    for rank, doc in zip(shown.tolist(), valid.source.doc_ids(rows[shown]).tolist(), strict=True):
        label = "" if valid.source.labels is None else f"{labels[rank]:g}"
        lines.append(
            [
                rank + 1,
                doc,
                f"{scores[rank]:.2f}",
                tag("mark", label) if labels[rank] > labels.min() else label,
            ]
        )
    caption = tag(
        "figcaption",
        tag("b", f"Query {valid.queries[place]}"),
        tag("span", f"{result:.4f}, {len(rows):,} documents"),
    )
    return tag("figure", caption, table(["rank", "document", "score", "label"], lines, "ranked"))
