"""TREC judgments and runs, matched to the data by query and document id."""

import logging
import math
import re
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
Values = dict[str, dict[str, float]]  # By query and document.


@dataclass(frozen=True)
class Judgments:
    labels: np.ndarray  # Of the data's documents, in list order.
    pool: np.ndarray  # Of all judged documents, retrieved or not, list by list.
    pool_offsets: np.ndarray


def read_qrels(path: Path, data: Dataset) -> Judgments:
    """An unjudged document is not relevant."""
    judged, _ = _read_values(path, _QRELS, "LABEL")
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
    return match_scores(path, run_scores(path), data)


def run_scores(path: Path) -> Values:
    """A run of three columns may give ranks, as MS MARCO's do, and then 1 is best."""
    scored, third = _read_values(path, _RUN, "SCORE")
    if third == "score":
        return scored
    lists = [np.array(list(docs.values())) for docs in scored.values()]
    counts_up = all(each[0] in (0, 1) and (np.diff(each) > 0).all() for each in lists)
    is_whole = all((each == each.round()).all() for each in lists)
    if third == "rank" or (is_whole and counts_up):
        return {query: {doc: -rank for doc, rank in docs.items()} for query, docs in scored.items()}
    if is_whole and any((np.diff(each) > 0).any() for each in lists):
        remedy = "Say which with a first line of `query doc rank` or `query doc score`."
        raise InputError(f"{path}: its third column could be ranks or scores. {remedy}")
    return scored


def match_scores(path: Path, scored: Values, data: Dataset) -> np.ndarray:
    """The scores of the file at `path` in list order."""
    scores = np.empty(len(data.rows))
    for index, (query, doc) in enumerate(id_pairs(data)):
        if doc not in scored.get(query, ()):
            remedy = "Score every row, and if the data's ids are in another column, name it in data.doc."
            raise InputError(f"{path}: query {query!r} has no score for document {doc!r}. {remedy}")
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


def _read_values(path: Path, layout: str, wanted: str) -> tuple[Values, str | None]:
    """The values, and their name if the file tells it. The first line may choose three columns instead."""
    values: Values = defaultdict(dict)
    columns, name = layout.split(), None
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (fields := _fields(line)):
            continue
        if not values and len(fields) == 3:
            columns = ["QUERY", "DOC", wanted]
        if columns[-1] == "TAG" and fields[6:] and fields[3].isdigit():  # A tag may have several words.
            del fields[6:]
        fits = len(fields) == len(columns)
        value = number_or_nan(fields[columns.index(wanted)]) if fits else math.nan
        if math.isfinite(value):
            query, doc = fields[0], fields[columns.index("DOC")]
            if values[query].setdefault(doc, value) != value:
                raise InputError(f"{path}:{number}: document {doc!r} has a second {wanted}. Keep one.")
        elif fits and not values and re.match(r"(?i)#?(q_?id|query|topic)\D*$", fields[0]):
            name = fields[columns.index(wanted)].lower()
        elif not fields[0].startswith("#"):
            cause = f"{line[:60]!r} is not `{' '.join(columns)}` with a finite {wanted}"
            raise InputError(f"{path}:{number}: {cause}.")
        elif not values:
            columns = layout.split()
    if not values:
        raise InputError(f"{path}:1: the file holds no rows. A line reads `{layout}`.")
    return values, name if len(columns) == 3 else wanted.lower()


def _fields(line: str) -> list[str]:
    """Without any comment. Between the tabs of three columns, an id may have spaces."""
    if "#" in line:
        line = re.sub(r"(^|\s)#+(\s.*)?$", "", line)
    return list(map(str.strip, line.strip().split("\t"))) if line.strip().count("\t") == 2 else line.split()
