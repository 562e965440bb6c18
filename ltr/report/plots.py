"""The report's plots, as inline SVG. They hold none of the user's text: names stay in the HTML."""

import io
import re
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from ltr.metrics.statistics import Estimate
from ltr.report.run import Run

COLORS = ("#2563a8", "#d9742b", "#2f8f6b", "#9457b5", "#c2455b", "#7a7a2a")
_INK, _RULE, _PALE = "#4b5563", "#e5e7eb", "#9ca3af"
_MOST_GRADES = 8


def color(place: int) -> str:
    return COLORS[place % len(COLORS)]


def over_epochs(runs: Sequence[Run], key: str) -> str:
    axes = _axes("epoch")
    curves = [run.curve(key) for run in runs]
    for place, (run, values) in enumerate(zip(runs, curves, strict=True)):
        if len(values):
            axes.plot(np.arange(1, len(values) + 1), values, color=color(place), linewidth=1.6)
            axes.plot(run.best_epoch, values[run.best_epoch - 1], "o", color=color(place), mec="white", ms=7)
    everything = np.concatenate(curves)
    if key != "lr" and 0 < 100 * everything.min() < everything.max():
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return _svg(axes)


def scores_by_label(scores: np.ndarray, labels: np.ndarray, trained: bool) -> str:
    """Boxes span the middle half, and whiskers the middle nine tenths."""
    axes, levels = _axes("label"), np.unique(labels)
    if many := len(levels) > _MOST_GRADES:
        levels = np.unique(np.quantile(labels, np.linspace(0, 1, 6, endpoint=False), method="inverted_cdf"))
    grades, shade = levels.searchsorted(labels, "right") - 1, color(0) if trained else _PALE
    for place in range(len(levels)):
        low, first, middle, third, high = np.quantile(scores[grades == place], [0.05, 0.25, 0.5, 0.75, 0.95])
        axes.vlines(place, low, high, color=shade, linewidth=1.2)
        axes.bar(place, third - first, 0.4, first, color=shade).patches[0].sticky_edges.y.clear()
        axes.hlines(middle, place - 0.2, place + 0.2, color="white", linewidth=1.6)
    axes.set_xticks(range(len(levels)), [f"{'≥' * many}{level:.3g}" for level in levels])
    axes.set_xlim(-0.6, len(levels) - 0.4)
    return _svg(axes)


def with_intervals(names: Sequence[str], estimates: Sequence[Estimate], across: str) -> str:
    axes = _axes(across)
    means, margins = [each.mean for each in estimates], [each.margin or 0 for each in estimates]
    axes.errorbar(
        range(len(names)), means, margins, fmt="o-", color=color(0), linewidth=1.4, ms=4, elinewidth=1
    )
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    return _svg(axes)


def distribution(values: np.ndarray, metric: str) -> str:
    axes = _axes(metric)
    axes.hist(values, 20, range=(0, values.max(initial=1)), color=color(0), rwidth=0.88)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _svg(axes)


def position_bias(curves: Sequence[dict[int, float]]) -> str:
    axes = _axes("shown position")
    for place, curve in enumerate(curves):
        axes.plot(list(curve), list(curve.values()), "o-", color=color(place), linewidth=1.4, ms=3)
    axes.set_ylim(0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _svg(axes)


def _axes(across: str) -> Axes:
    axes = Figure((3.7, 2.35)).add_axes((0.15, 0.19, 0.82, 0.75))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_PALE)
    axes.set_axisbelow(True)
    axes.grid(axis="y", color=_RULE)
    axes.tick_params(length=0, labelsize=9, labelcolor=_INK, pad=5)
    axes.set_xlabel(across, color=_INK, fontsize=9)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes


def _svg(axes: Axes) -> str:
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(lambda value, _: f"{round(value, 12) + 0:.4g}")
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ltr"}):
        axes.figure.savefig(text, format="svg", transparent=True)  # type: ignore[union-attr]
    box, body = re.findall(
        r'<svg [^>]*(viewBox="[^"]*")[^>]*>.*?</metadata>(.*)', text.getvalue(), re.DOTALL
    )[0]
    # Several plots share the page, which gives them its font, and their groups' ids would repeat.
    body = re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;?|<style.*?</style>', "", body)
    return f'<svg {box} role="img" stroke-linejoin="round">{body}'
