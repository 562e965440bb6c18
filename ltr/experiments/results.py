"""The files in which a comparison leaves its results: for people, for papers, and for further analysis."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ltr.experiments.standings import Standing
from ltr.files import write_bytes
from ltr.io.write import csv_bytes, escape_formulas

SUMMARY_FILE, PER_QUERY_FILE, PER_FOLD_FILE = "results.json", "per-query.csv", "per-fold.csv"
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
}
_LATEX |= {"|": "$|$", "[": "{[}", "*": "{*}"} | {char: f"\\{char}" for char in "&%$#_{}"}


def summary(table: Sequence[Standing]) -> dict[str, Any]:
    examination = {"examination": curve} if (curve := table[0].result.examination) else {}
    return {"results": [standing.summary() for standing in table], "caption": caption(table)} | examination


def caption(table: Sequence[Standing]) -> str:
    first = table[0]
    low, high = min(first.result.counts.values()), max(first.result.counts.values())
    counted = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    return f"± is the 95% interval over {counted} queries. {first.result.caption}"


def write_results(table: Sequence[Standing], folder: Path) -> None:
    files = {
        SUMMARY_FILE: json.dumps(summary(table), indent=1).encode(),
        "results.md": _markdown(table).encode(),
        "results.tex": _latex(table).encode(),
        "results.csv": _csv(_overall(table)),
        PER_QUERY_FILE: _csv(_per_query(table)),
    }
    for name, content in (
        files | ({PER_FOLD_FILE: _csv(_per_fold(table))} if table[0].trainings else {})
    ).items():
        write_bytes(folder / name, content)


def _overall(table: Sequence[Standing]) -> Iterator[list[Any]]:
    tests = ["difference", "difference_margin", "p", "wins", "ties", "losses"]
    yield ["ranker", "metric", "queries", "mean", "margin", "seed_sd", *tests, "seconds"]
    for row in table:
        for metric, estimate in row.estimates.items():
            test: list[Any] = [None] * 6
            if change := row.differences.get(metric):
                test = [
                    change.estimate.mean,
                    change.estimate.margin,
                    change.p,
                    change.wins,
                    change.ties,
                    change.losses,
                ]
            yield [
                row.name,
                metric,
                row.result.counts[metric],
                estimate.mean,
                estimate.margin,
                row.seed_sd.get(metric),
                *test,
                row.seconds,
            ]


def _per_query(table: Sequence[Standing]) -> Iterator[list[Any]]:
    yield ["ranker", "fold", "query", *table[0].estimates]
    for row in table:
        sizes = {each.fold: len(each.result.queries) for each in row.trainings} or {
            1: len(row.result.queries)
        }
        columns = (
            np.repeat(list(sizes), list(sizes.values())),
            row.result.queries,
            *row.result.per_query.values(),
        )
        yield from ([row.name, *cells] for cells in zip(*(each.tolist() for each in columns), strict=True))


def _per_fold(table: Sequence[Standing]) -> Iterator[list[Any]]:
    yield ["ranker", "fold", "seed", "seconds", *table[0].estimates]
    for row in table:
        yield from (
            [row.name, each.fold, each.seed, each.seconds, *each.result.means.values()]
            for each in row.trainings
        )


def _csv(rows: Iterator[list[Any]]) -> bytes:
    def cell(value: Any) -> Any:
        return escape_formulas([value])[0] if isinstance(value, str) else None if value != value else value

    return csv_bytes((map(cell, row) for row in rows), ",")


def _cells(table: Sequence[Standing]) -> Iterator[tuple[Standing, list[tuple[str, bool, bool]]]]:
    """For each ranker and metric: the estimate, if it is the best, and if it differs from the first."""
    best = {metric: max(row.estimates[metric].mean for row in table) for metric in table[0].estimates}
    for row in table:
        differs = {metric for metric, change in row.differences.items() if change.verdict != "noise"}
        yield (
            row,
            [
                (f"{each}", each.mean == best[metric], metric in differs)
                for metric, each in row.estimates.items()
            ],
        )


def _extra_columns(row: Standing) -> dict[str, str]:
    metric, columns = next(iter(row.estimates)), dict[str, str]()
    columns |= {f"sd of {metric} over seeds": f"{row.seed_sd[metric]:.4f}"} if row.seed_sd else {}
    return columns | ({} if row.seconds is None else {"seconds": f"{row.seconds:.1f}"})


def _note(table: Sequence[Standing]) -> str:
    tested = (
        " † marks a difference from the first row at p below 0.05, by a paired t-test with Holm's correction."
    )
    return caption(table) + tested * (len(table) > 1)


def _markdown(table: Sequence[Standing]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", " ".join(text.split()))

    header = ["ranker", *map(plain, [*table[0].estimates, *_extra_columns(table[0])])]
    rows = [header, ["---", *["---:"] * (len(header) - 1)]]
    for row, cells in _cells(table):
        shown = [(f"**{text}**" if is_best else text) + " †" * differs for text, is_best, differs in cells]
        rows.append([plain(row.name), *shown, *_extra_columns(row).values()])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{_note(table)}\n"


def _latex(table: Sequence[Standing]) -> str:
    def plain(text: str) -> str:
        escaped = "".join(_LATEX.get(char, char) for char in " ".join(text.split()))
        return escaped.replace("±", r"$\pm$").replace("†", r"$^\dagger$")

    header = ["ranker", *table[0].estimates, *_extra_columns(table[0])]
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{plain(_note(table))}}}",
    ]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule"]
    lines += [" & ".join(map(plain, header)) + r" \\", r"\midrule"]
    for row, cells in _cells(table):
        shown = [
            (rf"\textbf{{{plain(text)}}}" if is_best else plain(text)) + plain("†") * differs
            for text, is_best, differs in cells
        ]
        lines.append(" & ".join([plain(row.name), *shown, *_extra_columns(row).values()]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])
