from pathlib import Path
from typing import Annotated, Any

import typer

from ltr.cli.options import ConfigFile, Files, Json, Overrides, Train, training_config
from ltr.cli.terminal import print_json, print_table, print_text
from ltr.errors import InputError, some

_BAR = 30
_CHECKPOINT = typer.Option(metavar="PATH", help="Rank the columns by their drift from this model's data.")
_DRIFTS_SHOWN = 30


def inspect(
    data: Train = None,
    valid: Annotated[Files, typer.Option(metavar="FILE", help="Checked for overlap with --data.")] = None,
    test: Annotated[Files, typer.Option(metavar="FILE", help="Checked for overlap with --data.")] = None,
    checkpoint: Annotated[Path | None, _CHECKPOINT] = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Describe the data, and what could go wrong with it."""
    if checkpoint:
        if not data or valid or test or config:
            raise InputError("--checkpoint needs --data FILE, without --valid, --test or --config.")
        return _inspect_drift(checkpoint, data, overrides, json)
    from ltr.report import inspection

    options: dict[str, object] = {"data.train": data, "data.valid": valid, "data.test": test, "loss": "auto"}
    settings = training_config(config, overrides, options)
    settings.data.check_files()
    summary = inspection.inspect(settings)
    if json:
        return print_json(summary)
    _print_lists(summary)
    _print_features(summary)


def _inspect_drift(checkpoint: Path, paths: list[Path], overrides: list[str] | None, json: bool) -> None:
    from ltr.cli.scoring import Source
    from ltr.data.drift import drifts
    from ltr.models.checkpoint import load_model

    source, spec = Source(paths, overrides, metrics=None), load_model(checkpoint).spec
    if not spec.profiles:
        raise InputError(
            f"{checkpoint}: it is older than ltr 0.3 and keeps no profile of its data. Retrain it."
        )
    data = source.read(source.config({}), spec.schema)
    found = [drift.summary() for drift in drifts(spec.profiles, data)]
    if json:
        return print_json({"lists": len(data), "rows": len(data.rows), "drift": found})
    rows = [
        [
            each["column"][:40],
            f"{each['psi']:.3f}",
            *(f"{share:.0%}" for share in each["missing"]),
            *("" if median is None else f"{median:.4g}" for median in each["median"]),
        ]
        for each in found[:_DRIFTS_SHOWN]
    ]
    print_table(["column", "PSI", "missing then", "now", "median then", "now"], rows)
    print()
    for each in (each for each in found if each["fault"]):
        print_text(f"Broken: {each['column']!r} {each['fault']}.")
    more = f" --json has all {len(found):,} columns." if found[_DRIFTS_SHOWN:] else ""
    print_text(
        "PSI is the population stability index. Over hundreds of lists, 0.25 is a large move. "
        f"Medians leave out zeros.{more}"
    )


def _print_lists(summary: dict[str, Any]) -> None:
    print_text("{lists:,} lists, {rows:,} rows, {features:,} numeric features".format_map(summary))
    if sizes := [f"{name!r} ({count:,} values)" for name, count in summary["categorical"].items()]:
        print_text(f"Categorical: {', '.join(sizes)}")
    for kind, names in summary["kinds"].items():
        if kind not in ("numeric", "categorical"):
            print_text(f"{kind.capitalize()}: {some(names, 12)}")
    lengths = summary["lengths"]
    print("List length: min {min:,}, median {median:,}, 95% {p95:,}, max {max:,}".format_map(lengths))
    print(f"Lists with only one label value: {summary['lists_that_teach_nothing']:,}")
    print(f"Training needs about {summary['training_memory_gb']:.1f} GB of memory.")
    for name, shared in summary["overlap"].items():
        text = "{queries:,} query ids, and the features of {identical_rows:,} of its {rows:,} rows."
        print_text(f"Shared with {name}: {text.format_map(shared)}")
    if labels := summary["labels"]:
        print()
        rows = []
        for label, count in labels.items():
            bar = "#" * round(_BAR * count / max(labels.values()))
            rows.append([label, count, f"{count / summary['rows']:.1%}", bar.ljust(_BAR)])
        print_table(["label", "rows", "share", ""], rows)


def _print_features(summary: dict[str, Any]) -> None:
    print()
    constant, missing = summary["constant_features"], summary["mostly_missing_features"]
    duplicates = [" = ".join(group) for group in summary["duplicate_features"]]
    for title, names in (("Constant", constant), ("Duplicate", duplicates), ("Mostly missing", missing)):
        print_text(f"{title} features" + (f" ({len(names):,}): {some(names, 8)}" if names else ": none"))
    for leak in summary["leaks"]:
        print_text(f"Leak: {leak['feature']!r} {leak['cause']}.")
    if summary["screened_lists"]:
        print()
        rows = []
        for feature in summary["best_features"]:
            direction = "high first" if feature["higher_is_better"] else "low first"
            rows.append([feature["name"][:40], direction, feature["result"]])
        rows.append(["(constant scores)", "", summary["constant_scores"]])
        print_table(["sorted by one feature", "", summary["metric"]], rows, left=2)
        print(f"Measured on {summary['screened_lists']:,} lists with distinct labels.")
