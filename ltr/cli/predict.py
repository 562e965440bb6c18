import logging
from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import CHECKPOINT, Data, Overrides, Overwrite


def predict(
    checkpoint: Annotated[Path, CHECKPOINT],
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .txt, .csv, .tsv, .parquet or .trec.")],
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Score every row, in the input's order."""
    from ltr.cli.inputs import data_inputs, run_inputs
    from ltr.cli.scoring import Source, scored_by_model
    from ltr.files import check_output
    from ltr.io.write import SCORE_FORMATS, check_format, write_scores
    from ltr.metrics import ranks

    check_format(out, SCORE_FORMATS)
    check_output(out, [*data_inputs(data, overrides), *run_inputs(checkpoint)], overwrite)
    scored = scored_by_model(checkpoint, Source(data, overrides, metrics=None))
    write_scores(out, scored.data, scored.scores, ranks(scored.scores, scored.data.offsets))
    logging.getLogger(__name__).info(f"Wrote {len(scored.scores):,} scores to {out}")
