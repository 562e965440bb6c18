"""Gathers the report's lower sections: training curves, and the model's results on validation queries."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ltr.data.dataset import Dataset
from ltr.metrics.statistics import Estimate
from ltr.models.shapley import explain
from ltr.report import plots
from ltr.report.importance import Importance
from ltr.report.responses import responses
from ltr.report.run import Run

_CUTOFFS = (1, 2, 3, 5, 10, 20, 50)
_MAX_PLOTTED_ROWS = 20_000
_RESPONSES_SHOWN, _REASONS_SHOWN, _CHARACTERS_SHOWN = 6, 3, 160
_FEATURES_SHOWN, _QUERIES_SHOWN, _DOCS_SHOWN = 20, 6, 5

Figure = tuple[str, str, str]  # The title, a note and the SVG.


def training(runs: Sequence[Run]) -> Iterator[Figure]:
    """Plot each curve that at least one of the runs has."""
    for key, title, note in (
        (runs[0].metric, f"Validation {runs[0].metric}", "higher is better"),
        ("loss", "Training loss", "mean over the epoch"),
        ("top_one_kl", "Top-one KL", "0 is a perfect fit"),
        ("lr", "Learning rate", "at the epoch's end"),
        ("grad_norm", "Gradient norm", "before clipping"),
    ):
        if any(len(run.curve(key)) for run in runs):
            yield title, note, plots.learning_curves(runs, key)
    biases = [run.model.position_bias if run.model else None for run in runs]
    if any(curves := [bias.by_position() if bias else {} for bias in biases]):
        yield "Position bias", "examination probability", plots.position_bias(curves)


def validation(run: Run) -> dict[str, Any]:
    """The figures and the worst queries of a run that has a validation split."""
    valid, values = run.held_out["valid"], run.results["valid"].per_query[run.metric]
    labelled = run.config.metrics_need("labels")
    figures = list(_label_figures(run, valid)) if labelled else []
    figures += _query_figures(run.metric, values[~np.isnan(values)], valid.lengths[~np.isnan(values)])
    worst = np.argsort(np.where(valid.has_distinct_labels, values, np.nan), kind="stable")[:_QUERIES_SHOWN]
    queries = [_query(run, valid, index, values[index]) for index in worst if not np.isnan(values[index])]
    return {"figures": figures, "worst_queries": queries, "labelled": labelled, "top_k": _DOCS_SHOWN}


def feature_importance(importance: Importance, run: Run) -> dict[str, Any]:
    """The top features, each with the ends of its bar and of its interval on an axis from 0 to 1."""
    drops = dict(list(importance.drops.items())[:_FEATURES_SHOWN])
    means, margins = np.array([(drop.mean, drop.margin or 0) for drop in drops.values()]).T
    points = np.column_stack([means.clip(max=0), means.clip(min=0), means - margins, means + margins])
    points = (points - points.min()) / (max(points.max(), 1e-9) - points.min())
    rows = list(zip(drops, drops.values(), points.tolist(), strict=True))
    sampled = importance.lists < run.held_out["valid"].has_distinct_labels.sum()
    assert run.model is not None
    numeric = [name for name in importance.drops if name in run.model.spec.schema.names()][:_RESPONSES_SHOWN]
    with run.model.remembering():
        found = responses(run.model, run.held_out["valid"], numeric)
    curves = [(name, "", plots.response_curve(response)) for name, response in found.items()]
    return {
        "responses": curves,
        "rows": rows,
        "features": len(importance.drops),
        "skipped": len(importance.skipped),
        "queries": importance.lists,
        "sampled": sampled,
    }


def _label_figures(run: Run, valid: Dataset) -> Iterator[Figure]:
    assert run.model is not None
    sample = valid.subsample(_MAX_PLOTTED_ROWS)
    note = f"centred, {len(sample):,} lists" if len(sample) < len(valid) else "centred"
    before = [] if run.model.spec.architecture.finetune else [("Scores before training", run.untrained())]
    for title, model in (*before, ("Scores after training", run.model)):
        scores = sample.centered(model.score(sample))
        yield title, note, plots.scores_by_label(scores, sample.labels, trained=model is run.model)
    cutoffs = [k for k in _CUTOFFS if k <= valid.lengths.max()]
    evaluator = replace(run.model.evaluator, metrics=[f"ndcg@{k}" for k in cutoffs])
    per_query = evaluator(valid, run.scores["valid"]).per_query
    estimates = [Estimate.of(per_query[metric]) for metric in evaluator.metrics]
    yield "NDCG by cutoff", "", plots.error_bars(list(map(str, cutoffs)), estimates, "k")


def _query_figures(metric: str, values: np.ndarray, lengths: np.ndarray) -> Iterator[Figure]:
    edges = np.unique(np.quantile(lengths, [0, 0.2, 0.4, 0.6, 0.8], method="inverted_cdf"))
    buckets = [edges.searchsorted(lengths, "right") - 1 == index for index in range(len(edges))]
    ranges = [(lengths[bucket].min(), lengths[bucket].max()) for bucket in buckets]
    ticks = [f"{low}-{high}" if low < high else f"{low}" for low, high in ranges]
    estimates = [Estimate.of(values[bucket]) for bucket in buckets]
    yield f"{metric} by list length", "", plots.error_bars(ticks, estimates, "documents")
    yield f"Queries by {metric}", "", plots.histogram(values, metric)


def _query(run: Run, valid: Dataset, index: int, value: float) -> dict[str, Any]:
    span = slice(*valid.offsets[index : index + 2])
    order = np.argsort(-run.scores["valid"][span], kind="stable")
    rows, scores = valid.rows[span][order], run.scores["valid"][span][order]
    labels = np.zeros(len(rows)) if valid.feedback.labels is None else valid.labels[span][order]
    relevant = labels > labels.min()
    missed = _DOCS_SHOWN + np.argsort(-labels[_DOCS_SHOWN:], kind="stable")[:2]
    shown = np.concatenate([np.arange(len(rows))[:_DOCS_SHOWN], np.sort(missed[relevant[missed]])])
    texts = ["" if valid.feedback.labels is None else f"{label:g}" for label in labels[shown]]
    ids = valid.table.doc_ids(rows[shown])
    assert run.model is not None
    explained = explain(run.model, valid.select(np.array([index])), only=order[shown])
    reasons = [explained.reasons(place, _REASONS_SHOWN) for place in range(len(shown))]
    schema, cells = valid.table.schema, valid.table.cells_as_text(rows[shown])
    query_text = schema.roles.get("query_text", "")
    prose = [cells[name] for name in schema.names("text") if name != query_text] or [[""] * len(shown)]
    excerpts = [_shortened(" ".join(parts)) for parts in zip(*prose, strict=True)]
    docs = list(zip(shown + 1, ids, scores[shown], texts, relevant[shown], excerpts, reasons, strict=True))
    about = {"id": valid.queries[index], "text": _shortened(cells.get(query_text, [""])[0])}
    return about | {"value": value, "length": len(rows), "docs": docs}


def _shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "…"
