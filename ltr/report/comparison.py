"""The page of a comparison's folder."""

import csv
import io
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from ltr.experiments.results import PER_FOLD_FILE, PER_QUERY_FILE, SUMMARY_FILE
from ltr.files import read_text
from ltr.metrics.statistics import Estimate
from ltr.report import plots
from ltr.report.page import render


def comparison_page(folder: Path) -> str:
    summary = json.loads(read_text(folder / SUMMARY_FILE))
    results, metric = summary["results"], next(iter(summary["results"][0]["metrics"]))
    names, values = [row["name"] for row in results], _by_ranker(folder / PER_QUERY_FILE, metric)
    figures = [(metric, "with 95% intervals", plots.rankers([Estimate.of(each[:, 1]) for each in values]))]
    if (folder / PER_FOLD_FILE).exists():
        figures.append(
            (f"{metric} by fold", "a dot a seed", plots.by_fold(_by_ranker(folder / PER_FOLD_FILE, metric)))
        )
    for name, own in zip(names[1:], values[1:], strict=True):
        figures.append((name, f"less {names[0]}, by query", plots.differences(own[:, 1] - values[0][:, 1])))
    return render("comparison.html", names=names, metric=metric, figures=figures, **summary)


def _by_ranker(path: Path, metric: str) -> list[np.ndarray]:
    """For each ranker, rows of the fold and the metric."""
    rows = defaultdict(list)
    for row in csv.DictReader(io.StringIO(read_text(path), newline="")):
        rows[row["ranker"]].append((float(row["fold"]), float(row[metric] or "nan")))
    return list(map(np.array, rows.values()))
