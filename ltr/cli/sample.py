from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import Data, Json, Overrides, Overwrite, reading_config
from ltr.cli.terminal import print_json, print_table
from ltr.errors import InputError

_NEGATIVES = typer.Option(min=1, metavar="N", help="Non-relevant rows kept for each relevant one.")


def sample(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The shortened copy.")],
    negatives_per_positive: Annotated[int | None, _NEGATIVES] = None,
    max_docs: Annotated[int | None, typer.Option(min=2, metavar="N", help="The most rows of a list.")] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Decides the draw.")] = 0,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write shortened lists that `ltr train` corrects for."""
    from ltr.io.sampled_copy import sample_files

    if negatives_per_positive is None and max_docs is None:
        raise InputError("Pass --negatives-per-positive, --max-docs or both.")
    limits = negatives_per_positive, max_docs
    tally = sample_files(data, reading_config(overrides).data, out, limits, seed, overwrite)
    if json:
        print_json(tally)
    else:
        print_table(["", "kept", "dropped"], [[name, *counts.values()] for name, counts in tally.items()])
