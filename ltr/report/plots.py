"""The report's plots, as inline SVG. They hold none of the user's text: names stay in the HTML."""

import io
import re
from collections.abc import Sequence
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from ltr.metrics.statistics import Estimate
from ltr.report.responses import Response
from ltr.report.run import Run

COLORS = ("#2563a8", "#d9742b", "#2f8f6b", "#9457b5", "#c2455b", "#7a7a2a")
_TEXT_COLOR, _GRID_COLOR, _GREY = "#4b5563", "#e5e7eb", "#9ca3af"
_MAX_GRADES = 8


def learning_curves(runs: Sequence[Run], key: str) -> str:
    """Each run's logged `key` by epoch, with a dot on its best epoch."""
    axes = _axes("epoch")
    curves = [run.curve(key) for run in runs]
    for run, values, color in zip(runs, curves, cycle(COLORS)):
        if len(values):
            axes.plot(np.arange(1, len(values) + 1), values, color=color, linewidth=1.6)
            axes.plot(run.best_epoch, values[run.best_epoch - 1], "o", color=color, mec="white", ms=7)
    all_values = np.concatenate(curves)
    if key != "lr" and 0 < 100 * all_values.min() < all_values.max():
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return _svg(axes)


def scores_by_label(scores: np.ndarray, labels: np.ndarray, trained: bool) -> str:
    """A box plot of `scores` [rows] for each value of `labels` [rows]. Many values are binned by quantile."""
    axes, levels, prefix = _axes("label"), np.unique(labels), ""
    if len(levels) > _MAX_GRADES:
        levels = np.unique(np.quantile(labels, np.linspace(0, 1, 6, endpoint=False), method="inverted_cdf"))
        prefix = "≥"
    bins, color = levels.searchsorted(labels, "right") - 1, COLORS[0] if trained else _GREY
    for x in range(len(levels)):
        low, q1, median, q3, high = np.quantile(scores[bins == x], [0.05, 0.25, 0.5, 0.75, 0.95])
        axes.vlines(x, low, high, color=color, linewidth=1.2)
        axes.bar(x, q3 - q1, 0.4, q1, color=color).patches[0].sticky_edges.y.clear()
        axes.hlines(median, x - 0.2, x + 0.2, color="white", linewidth=1.6)
    axes.set_xticks(range(len(levels)), [f"{prefix}{level:.3g}" for level in levels])
    axes.set_xlim(-0.6, len(levels) - 0.4)
    return _svg(axes)


def error_bars(ticks: Sequence[str], estimates: Sequence[Estimate], xlabel: str) -> str:
    """One mean with its 95% interval at each tick."""
    axes = _axes(xlabel)
    means, margins = [each.mean for each in estimates], [each.margin or 0 for each in estimates]
    axes.errorbar(range(len(ticks)), means, margins, fmt="o-", color=COLORS[0], lw=1.4, ms=4, elinewidth=1)
    axes.set_xticks(range(len(ticks)), ticks)
    axes.set_xlim(-0.5, len(ticks) - 0.5)
    return _svg(axes)


def histogram(values: np.ndarray, metric: str) -> str:
    """The distribution of a metric's `values` [queries]."""
    axes = _axes(metric)
    axes.hist(values, 20, range=(0, values.max(initial=1)), color=COLORS[0], rwidth=0.88)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _svg(axes)


def rankers(estimates: Sequence[Estimate]) -> str:
    """Each ranker's mean and interval, in its colour."""
    axes = _axes("ranker")
    for index, (each, color) in enumerate(zip(estimates, cycle(COLORS))):
        axes.errorbar(index, each.mean, each.margin or 0, fmt="o", color=color, ms=5, elinewidth=1.4)
    axes.set_xticks(range(len(estimates)), [str(index + 1) for index in range(len(estimates))])
    axes.set_xlim(-0.5, len(estimates) - 0.5)
    return _svg(axes)


def by_fold(results: Sequence[np.ndarray]) -> str:
    """For each ranker, rows of a fold's number and a training's result."""
    axes = _axes("fold")
    for index, (rows, color) in enumerate(zip(results, cycle(COLORS))):
        axes.plot(rows[:, 0] + 0.5 * ((index + 0.5) / len(results) - 0.5), rows[:, 1], "o", color=color, ms=4)
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
    return _svg(axes)


def differences(values: np.ndarray) -> str:
    """The queries' paired differences, from the largest gain to the largest loss."""
    axes, known = _axes("share of queries"), values[~np.isnan(values)]
    shares = np.linspace(0, 1, 201)
    axes.fill_between(
        shares, np.quantile(known if len(known) else [0], 1 - shares), color=COLORS[0], linewidth=0
    )
    return _svg(axes)


def response_curve(response: Response) -> str:
    """The values stand at even steps, since they are quantiles."""
    axes, (low, median, high) = _axes("value, by quantile"), response.changes
    axes.fill_between(range(len(median)), low, high, color=COLORS[0], alpha=0.15, linewidth=0)
    axes.plot(median, "o-", color=COLORS[0], linewidth=1.4, ms=3)
    shown = range(0, len(median), len(median) // 5 + 1)
    axes.set_xticks(shown, [f"{response.values[index]:.3g}" for index in shown])
    return _svg(axes)


def position_bias(curves: Sequence[dict[int, float]]) -> str:
    """One curve for each run, from shown position to examination probability."""
    axes = _axes("shown position")
    for curve, color in zip(curves, cycle(COLORS)):
        axes.plot(list(curve), list(curve.values()), "o-", color=color, linewidth=1.4, ms=3)
    axes.set_ylim(0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _svg(axes)


def _axes(xlabel: str) -> Axes:
    axes = Figure((3.7, 2.35)).add_axes((0.15, 0.19, 0.82, 0.75))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_GREY)
    axes.set_axisbelow(True)
    axes.grid(axis="y", color=_GRID_COLOR)
    axes.tick_params(length=0, labelsize=9, labelcolor=_TEXT_COLOR, pad=5)
    axes.set_xlabel(xlabel, color=_TEXT_COLOR, fontsize=9)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes


def _svg(axes: Axes) -> str:
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(lambda value, _: f"{round(value, 12) + 0:.4g}")
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ltr"}):
        axes.figure.savefig(text, format="svg", transparent=True)  # type: ignore[union-attr]
    view_box_and_body = r'<svg [^>]*(viewBox="[^"]*")[^>]*>.*?</metadata>(.*)'
    view_box, body = re.findall(view_box_and_body, text.getvalue(), re.DOTALL)[0]
    # Group ids are removed because they would repeat across plots, and fonts so that the page's applies.
    body = re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;?|<style.*?</style>', "", body)
    return f'<svg {view_box} role="img" stroke-linejoin="round">{body}'
