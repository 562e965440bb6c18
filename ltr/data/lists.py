"""Check that the rows which share a query id are one list, and that its labels and times make sense."""

import re
from collections.abc import Iterator

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.data.table import Coded, Table
from ltr.errors import InputError, Question, setting, some

# `NA` is not among them, since it is also a country and a region.
_NO_ID = ("NULL", "null", "\\N", "nan", "NaN", "None", "<NA>", "#N/A")
_PLACE_NAME = r"(?i)(^|[\W_])(rank|place|placing|position|pos)$"
_SCREENED_ROWS = 20_000
_TOO_MANY_REPEATS = 5
_MAX_TIME_OVERLAP = 0.1


def check_query_ids(table: Table) -> None:
    """Refuse an id that stands for many queries, since they would be one list."""
    ids, origin = table.queries.values, table.origin
    missing = np.logical_or.reduce([ids == word for word in _NO_ID])
    for code in np.flatnonzero(missing | (np.strings.find(ids, "E+") > 0)):
        if missing[code] or re.fullmatch(r"\d([.,]\d+)?E\+\d+", ids[code]):
            row = (table.queries.codes == code).argmax()
            file = int(origin.file_of(row))
            place = f"{origin.files[file]}, row {row - sum(origin.file_rows[:file]) + 1:,}"
            cause = "stands for a missing value" if missing[code] else "was rounded by a spreadsheet"
            remedy = "Give each query its own id, as text, or delete the rows."
            raise InputError(f"{place}: the query id '{ids[code]}' {cause}, so queries would merge. {remedy}")


def check_weights(data: Dataset) -> None:
    if data.table.weights is not None and not (constant := data.is_constant(data.table.weights)).all():
        query = some(data.queries[~constant][:1])
        remedy = "Give each list one weight, or name the column in data.ignore or data.features."
        raise InputError(f"{data}: the weight varies within query {query}. {remedy}")


def repeated_documents(data: Dataset, config: DataConfig) -> Iterator[Question]:
    """A document that recurs in a list shows that several searches share its query id."""
    if not (column := data.table.origin.roles.get("doc")):
        return
    for part in (data.select(np.array([data.lengths.argmax()])), data.subsample(_SCREENED_ROWS)):
        docs = Coded.of(data.table.doc_ids(part.rows).tolist())
        keys = np.arange(len(part)).repeat(part.lengths) * len(docs.values) + docs.codes
        keys, counts = np.unique(keys, return_counts=True)
        # A column with one value throughout is a placeholder, and tells nothing.
        if len(docs.values) > 1 and counts.max() >= _TOO_MANY_REPEATS:
            query, doc = divmod(keys[counts.argmax()], len(docs.values))
            cause = f"document {some([docs.values[doc]])} is in query {some([part.queries[query]])}"
            cause += f" {counts.max():,} times, so several lists seem to share that id"
            answers = {setting("query", "NAME"): "to name the column that tells the lists apart"}
            if not config.doc and column not in data.table.schema.columns:
                answers[setting("ignore", [*config.ignore, column])] = "if the repeats are meant"
            yield Question(cause, answers)
            return


def ranks_as_labels(data: Dataset) -> Iterator[Question]:
    is_named_so = re.search(_PLACE_NAME, data.table.origin.roles.get("label", ""))
    if is_named_so or _are_ranks(data.subsample(_SCREENED_ROWS)):
        answers = {"true": "if the lowest is best", "false": "if the highest is"}
        cause = "the labels look like places, 1 to n in each list"
        yield Question(cause, {setting("lower_is_better", value): when for value, when in answers.items()})


def _are_ranks(data: Dataset) -> bool:
    """Whether most lists count up from the first place, allowing for some ties and missing rows."""
    labels, lengths, starts = data.labels, data.lengths, data.offsets[:-1]
    ordered = labels[np.lexsort((labels, np.arange(len(data)).repeat(lengths)))]
    is_new = np.diff(ordered, prepend=np.nan) != 0
    is_new[starts] = True
    low, high = ordered[starts], ordered[starts + lengths - 1]
    # Short lists of grades often hold 0, 1 and 2 once each.
    counts_up = ((low == 1) | ((low == 0) & (lengths > 5))) & (high <= 2 * lengths - 2)
    ranked = counts_up & (np.add.reduceat(is_new, starts, dtype=np.int64) >= 0.75 * lengths)
    return bool((labels == labels.round()).all() and ranked.sum() > max((lengths > 1).sum() / 2, 1))


def overlapping_times(data: Dataset, config: DataConfig) -> Iterator[Question]:
    """Lists are split by their latest row, which parts past from future only if lists are brief."""
    if not config.split_time:
        return
    times = data.table.extras[config.split_time][data.rows]
    latest = np.maximum.reduceat(times, data.offsets[:-1])
    cut = np.quantile(latest, 1 - (config.valid_fraction or 0.2), method="higher")
    held = (latest >= cut).repeat(data.lengths)
    if not held.all() and (late := (times[~held] > times[held].min()).mean()) > _MAX_TIME_OVERLAP:
        cause = f"data.split_time's column {config.split_time!r} varies within lists, so {late:.1%} of the"
        cause += " training rows would be later than the first validation row"
        answers = {"NAME": "to name the time of the whole list", "null": "to split by query"}
        yield Question(cause, {setting("split_time", value): when for value, when in answers.items()})
