import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr.cli.options import CHECKPOINT, Data, Json, Names, Overrides, Overwrite
from ltr.cli.terminal import print_json, print_table, print_text
from ltr.errors import InputError, some

if TYPE_CHECKING:
    import numpy as np

    from ltr.data.dataset import Dataset
    from ltr.models.scorer import Scorer
    from ltr.models.shapley import Explanation

_DOCS_SHOWN, _COLUMNS_SHOWN, _REASONS = 20, 15, 3
_OUT = typer.Option(metavar="FILE", help="For every row. Ends in .csv, .tsv or .parquet.")
_DOC = typer.Option(metavar="ID", help="Two of the query's documents to compare. Default: its top two.")


def explain(
    checkpoint: Annotated[Path, CHECKPOINT],
    data: Data,
    out: Annotated[Path | None, _OUT] = None,
    query: Annotated[str | None, typer.Option(metavar="ID", help="Show why this list has its order.")] = None,
    doc: Annotated[Names, _DOC] = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Say how much each column adds to each document's score."""
    from ltr.cli.inputs import data_inputs, run_inputs
    from ltr.cli.scoring import Source, data_for
    from ltr.files import check_output
    from ltr.io.write import TABLE_FORMATS, check_format, write_rows

    if (out is None) == (query is None):
        raise InputError("Pass either --out FILE, for every row, or --query ID, for one list.")
    if out and (doc or json):
        raise InputError(f"{'--doc' if doc else '--json'} has no effect without --query. Drop it.")
    if len(doc or ()) > 2:
        raise InputError("--doc compares two documents. Pass it at most twice.")
    if out:
        check_format(out, TABLE_FORMATS)
        check_output(out, [*data_inputs(data, overrides), *run_inputs(checkpoint)], overwrite)
    from ltr.models import shapley
    from ltr.models.checkpoint import load_model

    source = Source(data, overrides, metrics=None)
    lists, _ = data_for(model := load_model(checkpoint), source)
    if out:
        columns = shapley.explain(model, lists).by_name(taken=("query", "doc"))
        write_rows(out, lists, columns)
        return logging.getLogger(__name__).info(f"Wrote {len(lists.rows):,} explanations to {out}")
    if not (is_asked := lists.queries == query).any():
        raise InputError(f"{lists}: it has no query {query!r}. Name one such as {some(lists.queries, 3)}.")
    _show(model, lists.select(is_asked), doc or [], json)


def _show(model: Scorer, data: Dataset, docs: list[str], json: bool) -> None:
    import numpy as np

    from ltr.models import shapley

    explained = shapley.explain(model, data)
    ids, order = data.table.doc_ids(data.rows).tolist(), np.argsort(-explained.scores, kind="stable").tolist()
    if unknown := [each for each in docs if each not in ids]:
        cause = f"query {some(data.queries)} has no document {unknown[0]!r}"
        raise InputError(f"{data}: {cause}. Name one such as {some(ids, 3)}.")
    pair = sorted([*dict.fromkeys([*map(ids.index, docs), *order])][:2], key=order.index)
    changes = shapley.explain_difference(model, data, pair[0], pair[-1])
    if json:
        shown = pair if docs else order
        by_column = [
            dict(zip(explained.columns, explained.contributions[row].tolist(), strict=True)) for row in shown
        ]
        documents = [
            {
                "doc": ids[row],
                "rank": order.index(row) + 1,
                "score": float(explained.scores[row]),
                "contributions": values,
            }
            for row, values in zip(shown, by_column, strict=True)
        ]
        return print_json(
            {
                "query": data.queries[0],
                "base": float(explained.base[0]),
                "documents": documents,
                "difference": dict(zip(explained.columns, changes.tolist(), strict=True)),
            }
        )
    if not docs:
        rows = []
        for rank, row in enumerate(order[:_DOCS_SHOWN], 1):
            reasons = ", ".join(f"{name} {value:+.2f}" for name, value in explained.reasons(row, _REASONS))
            rows.append([str(rank), ids[row][:40], f"{explained.scores[row]:7.3f}", reasons])
        print_table(["rank", "document", "  score", "largest contributions"], rows, left=4)
        more = f"{len(order) - len(rows):,} more documents follow. " if order[len(rows) :] else ""
        print_text(f"{more}The list's average document scores {explained.base[0]:.3f}.")
        print()
    if pair[1:]:
        _show_pair(data, explained, pair, [ids[row] for row in pair], changes)


def _show_pair(
    data: Dataset, explained: Explanation, pair: list[int], ids: list[str], changes: np.ndarray
) -> None:
    import numpy as np

    order = [index for index in np.argsort(-np.abs(changes), kind="stable") if changes[index]]
    cells = data.table.cells_as_text(data.rows[pair])
    names = [explained.columns[index] for index in order[:_COLUMNS_SHOWN]]
    rows = [
        [
            name,
            *(text if len(text) <= 30 else f"{text[:27]}..." for text in cells[name]),
            f"{changes[index]:+.3f}",
        ]
        for name, index in zip(names, order, strict=False)
    ]
    if rest := order[_COLUMNS_SHOWN:]:
        rows.append([f"({len(rest):,} more)", "", "", f"{changes[rest].sum():+.3f}"])
    above, below = explained.scores[pair]
    print_text(f"Why {ids[0]!r} is {'above' if above > below else 'level with'} {ids[1]!r}:")
    total = ["(score)", f"{above:.3f}", f"{below:.3f}", f"{above - below:+.3f}"]
    print_table(["column", *(each[:30] for each in ids), "difference"], [*rows, total])
