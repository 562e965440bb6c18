"""TREC judgments and runs, matched to the data by query and document id."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltr.data.dataset import Dataset, offsets_of
from ltr.errors import InputError, some
from ltr.files import read_text
from ltr.io.numbers import number_or_nan

log = logging.getLogger(__name__)
_QRELS = "QUERY ITERATION DOC LABEL"
_RUN = "QUERY Q0 DOC RANK SCORE TAG"


@dataclass(frozen=True)
class Judgments:
    labels: np.ndarray  # Of the data's documents, in list order.
    pool: np.ndarray  # Of all judged documents, retrieved or not, list by list.
    pool_offsets: np.ndarray


def read_qrels(path: Path, data: Dataset) -> Judgments:
    """An unjudged document is not relevant."""
    judged = _read_values(path, _QRELS, "LABEL")
    queries = data.queries.tolist()
    labels = np.array([judged.get(query, {}).get(doc, np.nan) for query, doc in id_pairs(data)], np.float32)
    if np.isnan(labels).all():
        cause = f"no judgment matches a row of {data}, whose first query and document are"
        raise InputError(f"{path}: {cause} {some(next(id_pairs(data)))}. Use the same ids in both.")
    if absent := sorted(judged.keys() - set(queries)):
        log.warning(f"{path}: {len(absent):,} judged queries are not in the data, and do not count.")
    pools = [judged.get(query, {}).values() for query in queries]
    pool = np.array([label for pool in pools for label in pool], np.float32)
    return Judgments(np.nan_to_num(labels), pool, offsets_of(np.array([len(pool) for pool in pools])))


def read_run(path: Path, data: Dataset) -> np.ndarray:
    """The scores in list order."""
    scored = _read_values(path, _RUN, "SCORE")
    scores = np.empty(len(data.rows))
    for index, (query, doc) in enumerate(id_pairs(data)):
        if doc not in scored.get(query, ()):
            raise InputError(f"{path}: query {query!r} has no score for document {doc!r}. Score every row.")
        scores[index] = scored[query][doc]
    if extra := sum(len(scored[query]) for query in data.queries.tolist()) - len(scores):
        raise InputError(f"{path}: it ranks {extra:,} documents that the data lacks. Rank only its rows.")
    return scores


def id_pairs(data: Dataset) -> Iterator[tuple[str, str]]:
    """The query and document id of each of `data.rows`. TREC files need each pair to be unique."""
    for query, start, end in zip(data.queries.tolist(), data.offsets[:-1], data.offsets[1:], strict=True):
        seen = set()
        for doc in data.table.doc_ids(data.rows[start:end]).tolist():
            if doc in seen:
                cause = f"query {query!r} lists document {doc!r} twice"
                raise InputError(f"{data}: {cause}. TREC files need distinct document ids.")
            seen.add(doc)
            yield query, doc


def _read_values(path: Path, layout: str, wanted: str) -> dict[str, dict[str, float]]:
    width, column = len(layout.split()), layout.split().index(wanted)
    values: dict[str, dict[str, float]] = defaultdict(dict)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.split()
        if not fields or (len(fields) != width and fields[0].startswith("#")):
            continue
        value = number_or_nan(fields[column]) if len(fields) == width else math.nan
        if not math.isfinite(value):
            raise InputError(f"{path}:{number}: {line[:60]!r} is not `{layout}` with a finite {wanted}.")
        if values[fields[0]].setdefault(fields[2], value) != value:
            raise InputError(f"{path}:{number}: document {fields[2]!r} has a second {wanted}. Keep one.")
    return values
