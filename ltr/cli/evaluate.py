from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import CHECKPOINT, Data, Json, Overrides, Overwrite
from ltr.cli.terminal import print_json, print_results
from ltr.errors import InputError
from ltr.metric_names import CONVENTIONS, Convention, Metric

File = Path | None


def evaluate(
    data: Data,
    checkpoint: Annotated[File, CHECKPOINT] = None,
    scores: Annotated[File, typer.Option(metavar="FILE", help="One score a line, or a TREC run.")] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Such as ndcg@10, map, mrr, err@20, recall(rel=2)@5. Repeatable."),
    ] = None,
    convention: Annotated[str | None, typer.Option(metavar="NAME", help=", ".join(CONVENTIONS))] = None,
    qrels: Annotated[File, typer.Option(metavar="FILE", help="Take the labels from TREC judgments.")] = None,
    per_query: Annotated[File, typer.Option(metavar="FILE", help="Write each query's values as CSV.")] = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Measure a model, or any tool's scores."""
    from ltr import metrics
    from ltr.cli.scoring import scored_by_file, scored_by_model
    from ltr.data.trec import read_qrels
    from ltr.data.write import write_per_query
    from ltr.files import check_output

    names = [Metric.parse(name).name for name in metric or ()]
    Convention.named(convention or "default")
    if per_query:
        check_output(per_query, filter(None, [*data, checkpoint, scores, qrels]), overwrite)
    if checkpoint and not scores:
        scored = scored_by_model(checkpoint, data, overrides)
    elif scores and not checkpoint:
        scored = scored_by_file(scores, data, overrides)
    else:
        raise InputError("Pass either --checkpoint or --scores.")

    result = metrics.evaluate(
        scored.data,
        scored.scores,
        names or scored.config.metrics,
        convention or scored.config.convention,
        read_qrels(qrels, scored.data) if qrels else None,
        scored.top_label,
    )
    if per_query:
        write_per_query(per_query, result.queries, result.per_query)
    if json:
        print_json(result.summary())
    else:
        print_results({"all": result})
