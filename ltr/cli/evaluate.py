from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import CHECKPOINT, ConventionName, Files, Json, Metrics, Overrides, Overwrite
from ltr.cli.terminal import print_json, print_results
from ltr.errors import InputError

File = Path | None
Column = str | None
_DATA = typer.Option(metavar="FILE", help="The data. Repeatable. A run with --qrels needs none.")
_SCORES = typer.Option(metavar="FILE", help="One score a line, a TREC run, or what predict wrote.")


def evaluate(
    data: Annotated[Files, _DATA] = None,
    checkpoint: Annotated[File, CHECKPOINT] = None,
    scores: Annotated[File, _SCORES] = None,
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
    from ltr.cli.inputs import data_inputs, run_inputs
    from ltr.cli.scoring import Scored, Source, scored_by_model, scored_elsewhere
    from ltr.files import check_output, extension
    from ltr.io.paths import TABLE_FORMATS
    from ltr.io.scores import read_ranking
    from ltr.io.write import write_table
    from ltr.metrics import Evaluator

    if len(scorers := list(filter(None, [checkpoint, scores, score_column]))) != 1:
        raise InputError("Pass one of --checkpoint, --scores and --score-column.")
    source = Source(
        data or [], overrides, metric or (), convention, qrels, by, [score_column] if score_column else ()
    )
    if per_query:
        if TABLE_FORMATS.get(extension(per_query), "delimited") != "delimited":
            raise InputError(f"{per_query}: --per-query writes CSV. End the name in .csv or .tsv.")
        inputs = [*data_inputs(source.paths, overrides), *run_inputs(checkpoint), scores, qrels]
        check_output(per_query, filter(None, inputs), overwrite)
    if data:
        scored = scored_by_model(checkpoint, source) if checkpoint else scored_elsewhere(scorers[0], source)
    elif scores and qrels and not by and not overrides:
        scored = Scored(*read_ranking(scores), Evaluator().configured(source.config({})))
    else:
        raise InputError(
            "Pass --data FILE. Only --scores RUN --qrels FILE, without --by or --set, needs none."
        )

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
