"""From the forms in which callers give lists, labels, weights and settings to those that training takes."""

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn
from numpy.typing import ArrayLike

from ltr import own
from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.data.table import Schema
from ltr.errors import InputError
from ltr.io.arrays import one_per_row

Frame = Any  # A matrix [rows, features], or a pandas, polars or Arrow frame.
Column = ArrayLike | str  # A value for each row, or the name of a frame's column.
Labels = Column | dict[str, float] | None


def with_names(settings: Any) -> Any:
    """With a name in place of each of the caller's own classes and functions."""
    if isinstance(settings, Mapping):
        return {key: value if key == "options" else with_names(value) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return list(map(with_names, settings))
    return own.allow(settings) if callable(settings) else settings


def labels_of(y: Labels, config: DataConfig, caller: str) -> Labels:
    if config.outcomes and not (y is None or (isinstance(y, dict) and y == config.outcomes)):
        raise InputError(f"data.label names weighted outcomes, which are columns of X. Pass {caller} no y.")
    if y is None and not (config.label or config.preferences):
        raise InputError(
            f"{caller} needs labels, and requires y to be passed, but the target y is None. Pass it."
        )
    return config.label if y is None else y


def query_column(X: Frame, name: str | None) -> str | None:
    """The frame's column of that name, or else its only one with a clear name."""
    if not hasattr(X, "columns"):
        return None
    from ltr.io import frames

    return frames.query_column(X, Schema(roles={"query": name} if name else {}))


def queries_of(
    X: Frame, qid: Column | None, group: ArrayLike | None, name: str | None, prefix: str = ""
) -> Column:
    """`name` is that of the query column, for when neither `qid` nor `group` is given."""
    if qid is None and group is None:
        qid = name if name and hasattr(X, "columns") else query_column(X, None)
    if qid is not None and group is None:
        return qid
    if qid is not None or group is None:
        either = f"Pass either {prefix}qid, each row's query, or {prefix}group, the lists' sizes."
        raise InputError(f"{either} A frame's query column can also be named in data.query.")
    sizes, rows = np.asarray(group), X.shape[0] if hasattr(X, "shape") else len(X)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or (sizes < 0).any() or sizes.sum() != rows:
        cause = f"{prefix}group must be the lists' sizes, which add up to the {rows:,} rows"
        raise InputError(f"{cause}. Pass an id for each row as {prefix}qid.")
    return np.arange(1, len(sizes) + 1).repeat(sizes.astype(np.int64))


def with_weights(data: Dataset, sample_weight: ArrayLike | None) -> Dataset:
    if sample_weight is None:
        return data
    if data.table.weights is not None:
        raise InputError("X has a weight column, and sample_weight is given too. Keep one.")
    weights = one_per_row(np.asarray(sample_weight, np.float64), len(data.table), "sample_weight")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError("sample_weight must be finite and not negative, and not all weights may be zero.")
    if not data.is_constant(weights).all():
        raise InputError("sample_weight weighs whole lists, but varies within one. Give its rows one value.")
    return replace(data, table=replace(data.table, weights=weights))


def check_scorable(X: Frame, schema: Schema) -> None:
    """Refuse a cross-validation whose `score` would get no queries.

    scikit-learn turns an error in `score` into NaN and picks the first candidate, but stops at one in `fit`.
    """
    if sklearn.get_config()["enable_metadata_routing"] or query_column(X, schema.roles.get("query")):
        return
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "_fit_and_score":
        frame = frame.f_back
    scorer = frame.f_locals.get("scorer") if frame else None
    if any(
        type(each).__name__ == "_PassthroughScorer"
        for each in getattr(scorer, "_scorers", {0: scorer}).values()
    ):
        raise InputError(
            "scikit-learn would pass no qid to score. Keep the query column in X and name it in data.query, "
            "or call sklearn.set_config(enable_metadata_routing=True)."
        )


def warn_of_unused(data: Dataset, config: DataConfig) -> None:
    """A caller seldom reads the log, where the command line says this."""
    origin, features = data.table.origin, data.table.schema.columns
    found = {
        role: origin.roles.get(role) for role in ("doc", "weight", "position") if not config.column(role)
    }
    unused = {name: f"the {role} column" for role, name in found.items() if name and name not in features}
    named_doc = origin.roles.get("doc") if config.column("doc") else None
    if unused := unused | {name: reason for name, reason in origin.left_out.items() if name != named_doc}:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in unused.items())
        remedy = "To settle it, name each in data.features, in data.ignore, or as its role."
        warnings.warn(f"These columns of X are not features: {reasons}. {remedy}", stacklevel=3)
