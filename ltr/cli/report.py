import logging
from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import Overrides, Overwrite, allow_typed
from ltr.errors import InputError, needing


def report(
    run: Annotated[
        list[Path],
        typer.Option(metavar="DIR", help="A run folder, or a comparison's. Repeat to overlay runs."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .html.")],
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an HTML page on what a run learned and what looks wrong."""
    import numpy as np

    from ltr.cli.inputs import run_inputs
    from ltr.experiments.standings import distinct_names
    from ltr.files import check_output, write_bytes
    from ltr.io.paths import inputs_of
    from ltr.io.write import check_format, write_table

    check_format(out, [".html", ".htm"])
    if comparisons := [path for path in run if (path / ".ltr-compare").exists()]:
        if run[1:] or overrides or not (comparisons[0] / "results.json").exists():
            raise InputError(
                f"{comparisons[0]}: a comparison's page takes a finished one, and no other --run or --set."
            )
        check_output(out, [], overwrite)
        with needing("report"):
            from ltr.report.comparison import comparison_page
        write_bytes(out, comparison_page(comparisons[0]).encode())
        return print(f"Wrote {out}")
    allow_typed(overrides)
    table_file = out.with_suffix(".importance.csv")
    for path in (out, table_file):
        check_output(path, [file for each in run for file in run_inputs(each)], overwrite)
    with needing("report"):
        from ltr.report.page import page
    from ltr.report.importance import permutation_importance
    from ltr.report.run import Run

    names = distinct_names([(path.parent if path.is_file() else path).resolve() for path in run])
    runs = [Run.open(name, path, overrides or ()) for name, path in zip(names, run, strict=True)]
    for data in (each.config.data for each in runs):
        for path in (out, table_file):
            check_output(path, inputs_of([*data.train, *data.valid, *data.test], data), overwrite)
    model, valid = runs[0].model, runs[0].held_out.get("valid")
    importance = permutation_importance(model, valid) if model and valid else None
    write_bytes(out, page(runs, importance).encode())
    for each in runs:
        for reason in each.left_out:
            logging.getLogger(__name__).warning(f"{each.name}: {reason}")
    print(f"Wrote {out}")
    if importance:
        measured = [(drop.mean, drop.margin) for drop in importance.drops.values()]
        means, margins = np.array(measured + [(None, None)] * len(importance.skipped), float).T
        names = [*importance.drops, *importance.skipped]
        write_table(table_file, "feature", names, {"importance": means, "margin": margins})
        print(f"Wrote {table_file}")
