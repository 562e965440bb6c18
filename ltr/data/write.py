"""Write scores in the form that the file's extension names."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from ltr.data.dataset import Dataset
from ltr.data.trec import id_pairs
from ltr.errors import InputError
from ltr.files import extension, write_bytes, writing

SCORE_FORMS = (".txt", ".csv", ".trec")
_BLOCK_ROWS = 65_536


def check_form(path: Path, forms: Sequence[str]) -> None:
    if extension(path) not in forms:
        raise InputError(
            f"{path}: the extension picks the format. End the name in one of {', '.join(forms)}."
        )


def write_scores(path: Path, data: Dataset, scores: np.ndarray, ranks: np.ndarray) -> None:
    """Row i is for input row i. Nine digits give back every float32."""
    scores, ranks = data.in_input_order(scores), data.in_input_order(ranks)
    form, source = extension(path), data.source
    if form == ".trec":
        _check_trec_ids(data)
    with writing(path) as file:
        if form == ".csv":
            file.write(b"query,doc,score,rank\n")
        for start in range(0, len(scores), _BLOCK_ROWS):
            rows = np.arange(start, min(start + _BLOCK_ROWS, len(scores)))
            numbers = ("%.9g\n" * len(rows)) % tuple(scores[rows].tolist())
            if form == ".txt":
                file.write(numbers.encode())
                continue
            queries, docs = source.queries.values[source.queries.codes[rows]], source.doc_ids(rows)
            columns = zip(queries.tolist(), docs.tolist(), numbers.split(), ranks[rows].tolist(), strict=True)
            if form == ".csv":
                file.write(csv_bytes(columns))
            else:
                file.write(
                    "".join(
                        [f"{q} Q0 {doc} {rank} {score} ltr\n" for q, doc, score, rank in columns]
                    ).encode()
                )


def csv_bytes(rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _check_trec_ids(data: Dataset) -> None:
    space = re.compile(r"\s")
    for query, doc in islice(filter(lambda ids: space.search("".join(ids)), id_pairs(data)), 1):
        raise InputError(
            f"{data.source.name}: query {query!r} or its document {doc!r} has a space in its id, "
            "which a TREC run cannot hold. Write a .csv instead."
        )


def write_per_query(path: Path, queries: np.ndarray, values: dict[str, np.ndarray]) -> None:
    """A query that is left out of a mean has an empty cell."""
    columns = [np.where(np.isnan(column), "", column.astype(object)) for column in values.values()]
    rows = [["query", *values], *zip(queries.tolist(), *columns, strict=True)]
    write_bytes(path, csv_bytes(rows, "\t" if extension(path) == ".tsv" else ","))
