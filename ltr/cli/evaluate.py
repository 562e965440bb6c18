from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import CHECKPOINT, ConventionName, Data, Json, Metrics, Overrides, Overwrite
from ltr.cli.terminal import print_json, print_results
from ltr.errors import InputError

File = Path | None
Column = str | None


def evaluate(
    data: Data,
    checkpoint: Annotated[File, CHECKPOINT] = None,
    scores: Annotated[File, typer.Option(metavar="FILE", help="One score a line, or a TREC run.")] = None,
    score_column: Annotated[Column, typer.Option(metavar="NAME", help="A column of the data's.")] = None,
    metric: Metrics = None,
    convention: ConventionName = None,
    qrels: Annotated[File, typer.Option(metavar="FILE", help="Take the labels from TREC judgments.")] = None,
    by: Annotated[Column, typer.Option(metavar="COLUMN", help="Also give each segment's result.")] = None,
    per_query: Annotated[File, typer.Option(metavar="FILE", help="Write each query's values as CSV.")] = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Measure a model, or any tool's scores."""
    from ltr.cli.scoring import Source, scored_by_model, scored_elsewhere
    from ltr.files import check_output
    from ltr.io.write import write_table

    if len(scorers := list(filter(None, [checkpoint, scores, score_column]))) != 1:
        raise InputError("Pass one of --checkpoint, --scores and --score-column.")
    if per_query:
        check_output(per_query, filter(None, [*data, checkpoint, scores, qrels]), overwrite)
    source = Source(data, overrides, metric or (), convention, qrels, by)
    scored = scored_by_model(checkpoint, source) if checkpoint else scored_elsewhere(scorers[0], source)

    result = scored.measure(qrels)
    segments = scored.by_segment(by, result) if by else {}
    if per_query:
        write_table(per_query, "query", result.queries.tolist(), result.per_query)
    if json:
        summaries = {name: segment.summary() for name, segment in segments.items()}
        print_json(result.summary() | ({"by": summaries} if by else {}))
    else:
        rows = [(name or "(empty)", segment) for name, segment in segments.items()]
        print_results([("all", result), *rows], by or "")
