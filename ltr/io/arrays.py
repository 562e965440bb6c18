"""NumPy arrays and data frames to a Dataset."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ltr.columns.times import as_seconds, needs_float64
from ltr.config import DataConfig
from ltr.config.data import TRAINING_ROLES
from ltr.data.dataset import Dataset
from ltr.data.table import MAX_FEATURES, NUMERIC, TEXT, Block, Coded, Origin, Schema, Table
from ltr.errors import InputError
from ltr.io.read import as_dataset
from ltr.io.request import Request

_NAME = Path("X")
_SAMPLE_ROWS = 2000


def dataset_from(X: Any, labels: Any, queries: Any, config: DataConfig, request: Request) -> Dataset:
    """`X` is a matrix or a data frame. `labels` and `queries` hold a value a row, or name a column."""
    X, schema = collected(X), request.schema
    if isinstance(labels, dict) and not (hasattr(X, "columns") and _goes_by_name(X, schema)):
        raise InputError("Weighted outcomes need named columns. Give X as a data frame.")
    if hasattr(X, "columns") and _goes_by_name(X, schema):
        from ltr.io.frames import table_from_frame

        table = table_from_frame(X, labels, queries, config, request)
    elif isinstance(queries, str) and hasattr(X, "columns"):
        raise InputError("This model takes columns by position. Give qid as values, not as a column's name.")
    else:
        settings = [*TRAINING_ROLES] if request.training else []
        settings += [] if schema else ["features", *config.declared.values(), "ignore"]
        if named := [key for key in settings if config.column(key)]:
            raise InputError(f"data.{named[0]} needs named columns. Give X as a data frame.")
        table = table_from_matrix(X, queries, schema)
    if labels is not None and not isinstance(labels, str | dict):
        table = table.with_labels(checked_labels(labels, len(table), config.grades))
    return as_dataset(table, config, request)


def collected(X: Any) -> Any:
    """A polars LazyFrame's rows. Anything else stays as it is."""
    return X.collect() if hasattr(type(X), "collect") else X


def column_names(frame: Any) -> list[str]:
    names = frame.column_names if hasattr(type(frame), "column_names") else frame.columns
    return list(map(str, names.tolist() if hasattr(names, "tolist") else names))


def _goes_by_name(frame: Any, schema: Schema | None) -> bool:
    """A model of LETOR text or of a matrix goes by position, unless it and the frame both have names."""
    if not schema or schema.first_index is None:
        return True
    names = column_names(frame)
    if all(re.fullmatch(r"(column_)?\d+", name) for name in names):
        return set(names) == set(schema.columns)
    is_named = not all(name.isdigit() for name in schema.columns)
    return is_named or set(schema.columns) <= set(names)


def coded_queries(queries: Any, rows: int) -> Coded:
    """One id a row, or one for all rows."""
    ids = np.asarray(queries)
    if not ids.ndim:
        return Coded(np.zeros(rows, np.int32), np.array([str(queries)], TEXT))
    ids = one_per_row(ids, rows, "qid")
    starts = np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))
    firsts = ids[starts].tolist()
    if any(first is None or first != first for first in firsts):
        raise InputError("qid has a missing value. Give every row its query's id.")
    runs = Coded.of(str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_) for id_ in firsts)
    return Coded(runs.codes.repeat(np.diff(starts, append=rows)), runs.values)


def checked_labels(labels: Any, rows: int, grades: dict[str, float]) -> np.ndarray:
    values = one_per_row(np.asarray(labels), rows, "y")
    try:
        numbers = np.asarray([grades.get(str(y), y) for y in values] if grades else values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"y is not all numbers ({error}). Give words their values in data.grades.") from None
    if not (finite := np.isfinite(numbers)).all():
        raise InputError(f"y is not finite in row {finite.argmin() + 1}. Fix it, or drop the row.")
    return numbers


def one_per_row(values: np.ndarray, rows: int, name: str) -> np.ndarray:
    if values.shape not in ((rows,), (rows, 1)) or not rows:
        raise InputError(f"{name} has shape {values.shape}, but there are {rows:,} rows. Give one per row.")
    return values.reshape(rows)


def table_from_matrix(X: Any, queries: Any, schema: Schema | None = None) -> Table:
    try:
        with np.errstate(over="ignore"):
            given = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
            if given.dtype.kind == "c":
                raise ValueError("Complex data not supported")
            features = np.asarray(given, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"X is not all numbers ({error}). Give text columns in a data frame.") from None
    if features.ndim != 2 or not len(features) or features.shape[1] > MAX_FEATURES:
        remedy = f"Reshape your data to [rows, features], with at most {MAX_FEATURES:,} features."
        raise InputError(f"X has shape {features.shape}. {remedy}")
    if not schema:
        kinds = ("times" if needs_float64(column) else NUMERIC for column in given[:_SAMPLE_ROWS].T)
        schema = Schema({str(index): kind for index, kind in enumerate(kinds, 1)}, first_index=1)
    if others := schema.by_kind().keys() - {NUMERIC, "times" if schema.first_index else NUMERIC}:
        raise InputError(f"This model has {min(others)} columns. Give X as a data frame.")
    if features.shape[1] != len(schema.columns):
        raise InputError(f"X has {features.shape[1]} columns. Give the model's {len(schema.columns)}.")
    blocks = {NUMERIC: Block(features)}
    if (is_time := np.array([kind == "times" for kind in schema.columns.values()])).any():
        seconds = np.stack([as_seconds(column.astype(np.float64)) for column in given.T[is_time]], 1)
        blocks = {NUMERIC: Block(np.ascontiguousarray(features[:, ~is_time])), "times": Block(seconds)}
    return Table(Origin([_NAME], [len(features)]), schema, blocks, coded_queries(queries, len(features)))
