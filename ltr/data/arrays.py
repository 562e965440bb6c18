"""NumPy arrays and data frames to a Dataset."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ltr.config import DataConfig
from ltr.config.sections import TRAINING_ROLES
from ltr.data.dataset import MAX_FEATURES, TEXT, Coded, Dataset, Rows, Schema, Wanted
from ltr.data.read import as_dataset
from ltr.errors import InputError

_NAME = Path("X")
_QUERY = "ltr_query"
_COLUMN_SETTINGS = ("features", "categorical", "ignore", *TRAINING_ROLES)


def dataset_from(table: Any, labels: Any, queries: Any, config: DataConfig, wanted: Wanted) -> Dataset:
    """`labels` and `queries` hold a value a row, or name a frame's column."""
    is_frame = hasattr(table, "columns")
    if is_frame and not (wanted.schema and wanted.schema.first_index is not None):
        rows = _from_frame(table, labels, queries, config, wanted)
    else:
        rows = _from_matrix(table, wanted.schema)
        if wanted.schema is None and (named := [key for key in _COLUMN_SETTINGS if getattr(config, key)]):
            raise InputError(f"data.{named[0]} needs named columns. Give X as a data frame.")
    if not (is_frame and isinstance(queries, str)):
        rows = replace(rows, queries=coded_queries(queries, len(rows)))
    elif not rows.schema.roles:
        raise InputError(
            "This model takes columns by their place. Give qid as values, not as a column's name."
        )
    if labels is not None and not isinstance(labels, str):
        rows = replace(rows, labels=checked_labels(labels, len(rows), config.grades))
    if config.preferences and wanted.training:
        from ltr.data.preferences import read_preferences

        rows = replace(rows, preferences=read_preferences(config.preferences, rows, config.query))
    return as_dataset(rows, config)


def coded_queries(queries: Any, rows: int) -> Coded:
    """One id a row, or one for all rows."""
    ids = np.asarray(queries)
    if not ids.ndim:
        return Coded(np.zeros(rows, np.int32), np.array([str(queries)], TEXT))
    ids = one_a_row(ids, rows, "qid")
    starts = np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))
    firsts = ids[starts].tolist()
    if any(first is None or first != first for first in firsts):
        raise InputError("qid has a missing value. Give every row its query's id.")
    runs = Coded.of(str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_) for id_ in firsts)
    return Coded(runs.codes.repeat(np.diff(starts, append=rows)), runs.values)


def checked_labels(labels: Any, rows: int, grades: dict[str, float]) -> np.ndarray:
    values = one_a_row(np.asarray(labels), rows, "y")
    try:
        numbers = np.asarray(
            [grades.get(str(value), value) for value in values] if grades else values, np.float32
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"y is not all numbers ({error}). Give words their values in data.grades.") from None
    if not np.isfinite(numbers).all():
        raise InputError(
            f"y is not finite in row {np.argmin(np.isfinite(numbers)) + 1}. Mend it, or drop the row."
        )
    return numbers


def one_a_row(values: np.ndarray, rows: int, name: str) -> np.ndarray:
    if values.shape not in ((rows,), (rows, 1)) or not rows:
        raise InputError(
            f"{name} has shape {values.shape}, but there are {rows:,} rows. Give one value a row."
        )
    return values.reshape(rows)


def _from_matrix(table: Any, schema: Schema | None) -> Rows:
    try:
        with np.errstate(over="ignore"):
            features = np.asarray(table.toarray() if hasattr(table, "toarray") else table, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"X is not all numbers ({error}). Give text columns in a data frame.") from None
    if features.ndim != 2 or not len(features) or features.shape[1] > MAX_FEATURES:
        raise InputError(f"X has shape {features.shape}. Give [rows, features], of {MAX_FEATURES:,} at most.")
    schema = schema or Schema([str(index + 1) for index in range(features.shape[1])], first_index=1)
    if schema.categorical:
        raise InputError("This model has categorical columns. Give X as a data frame.")
    if features.shape[1] != len(schema.features):
        raise InputError(f"X has {features.shape[1]} columns. Give the model's {len(schema.features)}.")
    return Rows([_NAME], [len(features)], schema, features, None, coded_queries(1, len(features)))


def _from_frame(frame: Any, labels: Any, queries: Any, config: DataConfig, wanted: Wanted) -> Rows:
    import pyarrow as pa

    from ltr.data.tables.formats import InMemory
    from ltr.data.tables.reader import read_tables

    try:
        table = (
            pa.Table.from_pandas(frame, preserve_index=False) if hasattr(frame, "iloc") else pa.table(frame)
        )
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"X cannot be read as a table ({error}). Give each column one name and type."
        ) from None
    if not isinstance(queries, str):
        table = table.append_column(_QUERY, pa.array(coded_queries(queries, len(table)).codes))
    label = labels if isinstance(labels, str) else config.label
    roles = {"query": queries if isinstance(queries, str) else _QUERY, "label": label}
    wanted = replace(wanted, labels=isinstance(labels, str))
    return read_tables([InMemory(_NAME, table)], config.model_copy(update=roles), wanted)
