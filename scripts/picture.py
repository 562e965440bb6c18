"""Draw docs/quality-and-time.svg from the raw tables' figures in docs/quality.md and docs/benchmarks.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
# For each ranker: how its row starts in the quality table, its column of seconds, and its colour.
RANKERS = {
    "ltr, from the raw files": ("`ltr`", "ltr, s", "#2563a8"),
    "CatBoost, on ltr's features": ("CatBoost", "CatBoost, s", "#d9742b"),
    "LightGBM, on ltr's features": ("LightGBM", "LightGBM, s", "#2f8f6b"),
}


def raw_tables(page: str) -> dict[str, dict[str, str]]:
    """The first table under that heading, by row and column."""
    text = (DOCS / page).read_text(encoding="utf-8").partition("## Raw tables\n")[2]
    lines = text[text.index("\n|") + 1 :].partition("\n\n")[0].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


quality, seconds = raw_tables("quality.md"), raw_tables("benchmarks.md")
figure = Figure((10, 2.5), layout="constrained")
for axes, data in zip(figure.subplots(1, len(seconds)), seconds, strict=True):
    results = []
    for name, (row, column, color) in RANKERS.items():
        if result := next(cells for title, cells in quality.items() if title.startswith(row))[data]:
            results.append(float(result))
            axes.plot(float(seconds[data][column]), results[-1], "o", color=color, ms=8, label=name)
    middle = (min(results) + max(results)) / 2  # One scale for all, so that small gaps look small.
    axes.set(title=data, xscale="log", xlim=(0.2, 500), ylim=(middle - 0.02, middle + 0.02), xlabel="seconds")
    axes.set_xticks([1, 10, 100], ["1", "10", "100"])
    axes.spines[["top", "right"]].set_visible(False)
figure.axes[0].set_ylabel("test NDCG@10")
figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
with matplotlib.rc_context({"svg.hashsalt": "ltr", "svg.fonttype": "none"}):
    figure.savefig(DOCS / "quality-and-time.svg", metadata={"Date": None, "Creator": None})
