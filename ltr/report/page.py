"""The report's page: the result and the findings first, then the evidence."""

from collections.abc import Iterator, Sequence
from importlib.resources import files

import numpy as np

from ltr import __version__
from ltr.config import dump_config
from ltr.config.loading import differences, flattened
from ltr.experiments.standings import standings
from ltr.metrics.statistics import Estimate, differences_from
from ltr.report import evidence, plots
from ltr.report.findings import findings
from ltr.report.html import Markup, joined, section, table, tag, with_code
from ltr.report.importance import Importance
from ltr.report.run import Run

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_PARTS = {"test": "test", "valid": "validation"}


def page(runs: Sequence[Run], importance: Importance | None) -> str:
    """With several runs, the curves overlay and the details are the first's."""
    first = runs[0]
    body = [
        tag(
            "header",
            tag("p", "Ranking report", kind="eyebrow"),
            tag("h1", " vs ".join(run.name for run in runs)),
        ),
        *_result(first, named=len(runs) > 1),
        _findings(runs),
        *(_comparison(runs) if runs[1:] else ()),
        *evidence.training(runs, _legend(runs)),
        *evidence.validation(first, importance, f" of {first.name}" * (len(runs) > 1)),
        tag("details", tag("summary", f"All settings of {first.name}"), _config(first)),
        tag("footer", f"Made by ltr {__version__}"),
    ]
    style = files(__package__).joinpath("page.css").read_text()
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"{tag('title', 'ltr report: ', first.name)}<style>{style}</style>"
        f"</head><body>{tag('main', *body)}</body></html>\n"
    )


def _result(run: Run, named: bool) -> Iterator[Markup]:
    model = run.name if named else "The model"
    if not run.held_out:
        if len(logged := run.curve(run.metric)):
            best = f"{run.metric} {logged[run.best_epoch - 1]:.4f}"
            yield tag(
                "p",
                f"{model} logged ",
                tag("b", best),
                f" on validation in epoch {run.best_epoch}.",
                kind="lead",
            )
        return
    part, data = next(iter(run.held_out.items()))
    result = run.results[part]
    ours, count = Estimate.of(result.per_query[run.metric]), result.counts[run.metric]
    others = {"Constant scores": run.measure(part, np.zeros(len(data.rows)))}
    if feature := run.best_feature:
        others[f"Best single feature, “{feature.name}”"] = run.measure(part, feature.scores(data))
    (floor,) = differences_from([*others.values()][-1].per_query[run.metric], [result.per_query[run.metric]])
    rival = "sorting by the best single feature" if feature else "constant scores"
    verdict = {"better": "beats", "worse": "is worse than", "noise": "is within noise of"}[floor.verdict]
    words = f" on {count:,} {_PARTS[part]} queries. That {verdict} {rival}."
    yield tag("p", f"{model} reaches ", tag("b", f"{run.metric} {ours}"), words, kind="lead")

    cards = {f"{model}, {_PARTS[each]}": run.results[each] for each in run.held_out} | others
    yield tag(
        "div",
        *(_card(title, Estimate.of(each.per_query[run.metric])) for title, each in cards.items()),
        kind="cards",
    )
    rest = "".join(
        f"{name} is {mean:.4f}. " for name, mean in list(result.means.items())[1:] if mean is not None
    )
    picked = " Validation also picked the epoch, which flatters it a little." * (part == "valid")
    skipped = f" Queries left out: {len(data) - count:,}." * (len(data) > count)
    yield tag(
        "p", f"{rest}± is the 95% interval over queries. {result.caption}{skipped}{picked}", kind="note"
    )


def _card(title: str, estimate: Estimate) -> Markup:
    margin = "" if estimate.margin is None else f" ± {estimate.margin:.4f}"
    return tag("div", tag("span", title), tag("b", f"{estimate.mean:.4f}", tag("small", margin)), kind="card")


def _findings(runs: Sequence[Run]) -> Markup:
    boxes = []
    for run in runs:
        of = f" ({run.name})" * (len(runs) > 1)
        if run.failure:
            boxes.append(_box("bad", f"The run failed{of}", run.failure))
        elif not run.finished:
            done = f"It has done {len(run.history)} of at most {run.config.train.epochs} epochs. "
            boxes.append(
                _box("", f"The run is unfinished{of}", done, with_code("`ltr train --resume` goes on."))
            )
        boxes += [
            _box("bad", each.title + of, each.evidence, " ", with_code(each.remedy)) for each in findings(run)
        ]
        boxes += [_box("", f"Left out{of}", reason) for reason in run.left_out]
    healthy = _box(
        "good", "Nothing looks wrong", "The curves, the features and the number of queries pass every check."
    )
    return section("Findings", "", *(boxes or [healthy]))


def _box(kind: str, title: str, *text: object) -> Markup:
    return tag("div", tag("b", title), tag("p", *text), kind=f"finding {kind}")


def _comparison(runs: Sequence[Run]) -> Iterator[Markup]:
    first = runs[0]
    for part, data in first.held_out.items():
        alike = [run for run in runs if part in run.held_out and run.held_out[part].has_lists_of(data)]
        if len(alike) > 1:
            results = [first.measure(part, run.scores[part]) for run in alike]
            rows = []
            for each in standings([run.name for run in alike], results):
                rows.append([each.name, f"{each.estimates[first.metric]}", "", "", "", ""])
                if change := each.differences.get(first.metric):
                    tally = f"{change.wins:,} / {change.ties:,} / {change.losses:,}"
                    rows[-1][2:] = f"{change.estimate:+}", change.verdict, f"{change.p:.3f}", tally
            note = f"On the same {_PARTS[part]} queries, by a paired t-test with Holm's correction."
            note += " Runs on other queries are left out." * (len(alike) < len(runs))
            header = ["run", first.metric, "difference", "verdict", "p", "win / tie / loss"]
            yield section("Paired differences", note, table(header, rows))
            break
    else:
        yield section(
            "Paired differences", "Left out: the runs share no held-out lists that can still be read."
        )

    keys = dict.fromkeys(key for run in runs for key in differences(first.config, run.config))
    settings = [flattened(run.config.model_dump(mode="json")) for run in runs]
    rows = [[key, *("" if each.get(key) is None else str(each[key]) for each in settings)] for key in keys]
    listed = table(["setting", *(run.name for run in runs)], rows, "settings") if rows else ""
    yield section("Settings that differ", "" if rows else "None.", listed)


def _legend(runs: Sequence[Run]) -> Markup:
    keys = (
        tag("span", tag("i", style=f"background:{plots.color(at)}"), run.name) for at, run in enumerate(runs)
    )
    return tag("p", *keys, kind="legend") if runs[1:] else joined([])


def _config(run: Run) -> Markup:
    return tag("pre", *(joined([line, Markup("\n")]) for line in dump_config(run.config).splitlines()))
