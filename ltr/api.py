"""The Python API: the command line's models and metrics, on arrays and data frames."""

import inspect
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ltr.config import Config, DataConfig
from ltr.config.loading import validate, with_setting
from ltr.data.dataset import Dataset
from ltr.data.shared_ids import check_held_out
from ltr.data.splits import check_trainable, make_splits
from ltr.errors import InputError, needing, suggestion
from ltr.files import check_output
from ltr.io.arrays import checked_labels, collected, dataset_from, one_per_row, table_from_matrix
from ltr.io.read import with_gain
from ltr.io.request import Request
from ltr.metric_names import DEFAULT_METRICS
from ltr.metrics import Evaluator

if TYPE_CHECKING:
    from ltr.models.scorer import Scorer

Frame = Any  # A matrix [rows, features], or a pandas, polars or Arrow frame.
Column = ArrayLike | str  # A value for each row, or the name of a frame's column.
Settings = Mapping[str, Any] | None
_FILE_SETTINGS = ("train", "valid", "test", "label_file")


class Ranker:
    """A ranker in scikit-learn's manner. Each argument is a section of the config.

    >>> X = np.random.default_rng(0).normal(size=(600, 4))
    >>> y, qid = X[:, 0] + X[:, 1] > 1, np.arange(600) // 10
    >>> ranker = Ranker(loss="listmle", train={"epochs": 5}).fit(X, y, qid=qid)
    >>> ranker.predict(X, qid=qid).shape
    (600,)
    """

    scorer_: "Scorer"
    history_: list[dict[str, Any]]

    def __init__(
        self,
        *,
        data: Settings = None,
        model: Settings = None,
        loss: Settings | str | Sequence[Settings | str] = None,
        sampling: Settings = None,
        train: Settings = None,
        metrics: Sequence[str] | None = None,
        convention: str | None = None,
    ) -> None:
        self.data, self.model, self.loss, self.sampling = data, model, loss, sampling
        self.train, self.metrics, self.convention = train, metrics, convention

    def fit(
        self,
        X: Frame,
        y: Column | None = None,
        *,
        qid: Column | None = None,
        group: ArrayLike | None = None,
        eval_set: Sequence[tuple[Frame, Column]] = (),
        eval_qid: Sequence[Column] = (),
        eval_group: Sequence[ArrayLike] = (),
    ) -> Self:
        """Rows form lists by `qid`, or by the sizes in `group`.

        One `eval_set`, with its `eval_qid` or `eval_group`, picks the best epoch. Or queries are held out.
        """
        from ltr.models.checkpoint import schema_of
        from ltr.training.fit import fit
        from ltr.training.inherit import with_inherited_data

        config, X = with_inherited_data(self._config()), collected(X)
        if isinstance(y, dict):
            config = config.with_data(label=validate({"data": {"label": y}}).data.label)
        y = _labels(y, config.data, "fit")
        request = Request(
            schema_of(config.train.init), training=True, leaks=True, inherits=bool(config.train.init)
        )
        train, valid = dataset_from(X, y, _queries(X, qid, group), config.data, request), None
        _warn_of_unused(train, config.data)
        check_trainable(train)
        if len(eval_set) > 1:
            raise InputError("eval_set takes one (X, y). Pass only the one that should pick the best epoch.")
        if eval_set:
            X, y = collected(eval_set[0][0]), _labels(eval_set[0][1], config.data, "eval_set")
            queries = _queries(X, next(iter(eval_qid), None), next(iter(eval_group), None), "eval_")
            settings = config.data.resolved(train.table.origin.roles)
            valid = dataset_from(X, y, queries, settings, Request(train.table.schema, clicks=True))
            check_held_out({"X": train, "eval_set": valid}, config.data)
        fitted = fit(config, make_splits(train, valid, None, config.data))
        self.scorer_, self.history_ = fitted.model, fitted.history
        return self

    def predict(self, X: Frame, *, qid: Column | None = None) -> np.ndarray:
        """A float32 score for each row, in order. If all rows are one list, `qid=0` says so.

        A model that reads whole lists takes a frame's query column if there is no `qid`.
        """
        data = self._lists(X, qid, self._fitted().reads_lists)
        return data.in_input_order(self.scorer_.score(data))

    def explain(self, X: Frame, *, qid: Column | None = None) -> Any:
        """Each row's `score`, its `base`, and the Shapley value of each column, which add up to the score.

        The base is the score of the list's average document. A pandas or polars frame gives one of its own
        kind, and anything else a dict of arrays.
        """
        from ltr.models.shapley import explain

        data = self._lists(X := collected(X), qid, needs_lists=True)
        columns = {
            name: data.in_input_order(each) for name, each in explain(self.scorer_, data).by_name().items()
        }
        if type(X).__name__ != "DataFrame":
            return columns
        return type(X)(columns, index=X.index) if hasattr(X, "iloc") else type(X)(columns)

    def _lists(self, X: Frame, qid: Column | None, needs_lists: bool) -> Dataset:
        model, X = self._fitted(), collected(X)
        if qid is None and needs_lists:
            from ltr.io.frames import query_column

            if not (qid := query_column(X, model.spec.schema) if hasattr(X, "columns") else None):
                raise InputError("This reads whole lists. Pass qid, or qid=0 if X is one list.")
        if qid is None and "query_text" in model.spec.schema.roles:  # No row may take another's query.
            qid = np.arange(len(X))
        data = dataset_from(X, None, 0 if qid is None else qid, DataConfig(), Request(model.spec.schema))
        if qid is None:
            data = Dataset(data.table, data.rows, np.arange(len(data.rows) + 1))
        model.check(data)
        return data

    def score(self, X: Frame, y: Column | None = None, *, qid: Column) -> float:
        """The first of the model's metrics, as a mean over the queries."""
        model = self._fitted()
        settings = DataConfig(**model.spec.label_settings)
        settings = (
            settings
            if y is None
            else settings.model_copy(update={"label": y if isinstance(y, dict) else None})
        )
        data = dataset_from(
            X, _labels(y, settings, "score"), qid, settings, Request(model.spec.schema, clicks=True)
        )
        model.check(data)
        return model.evaluator.mean(data, model.score(data))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the checkpoint that the command line reads, or ONNX if the name ends in `.onnx`."""
        from ltr.models.checkpoint import save_model

        check_output(Path(path), [], overwrite, "overwrite=True")
        if Path(path).suffix.lower() != ".onnx":
            return save_model(self._fitted(), Path(path))
        with needing("export"):
            from ltr.export import export
        export(self._fitted(), Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a run folder or a model file."""
        from ltr.models.checkpoint import load_model

        model = load_model(Path(path))
        settings: dict[str, Any] = {key: model.record.get(key) for key in inspect.signature(cls).parameters}
        data = {key: value for key, value in (settings["data"] or {}).items() if key not in _FILE_SETTINGS}
        ranker = cls(**settings).set_params(data=data)
        ranker.scorer_ = model
        return ranker

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns in use: the numeric ones, then each other kind's."""
        by_kind = self.scorer_.spec.schema.by_kind()
        return np.array([name for names in by_kind.values() for name in names], object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(Ranker).parameters}

    def set_params(self, **params: Any) -> Self:
        """Also takes one setting of a section, as in `train__lr=0.01`."""
        for name, value in params.items():
            section, _, key = name.partition("__")
            if section not in (sections := self.get_params()):
                raise InputError(f"Ranker has no parameter {section!r}. {suggestion(section, sections)}")
            changed = with_setting(sections[section], key.replace("__", "."), value, name) if key else value
            setattr(self, section, changed)
        return self

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not None)
        return f"Ranker({', '.join(given)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=True), input_tags=InputTags(allow_nan=True, categorical=True))

    def _config(self) -> Config:
        config = validate({name: value for name, value in self.get_params().items() if value is not None})
        if named := [key for key in _FILE_SETTINGS if getattr(config.data, key)]:
            raise InputError(f"data.{named[0]} is for the command line. Pass the data to fit.")
        return config

    def _fitted(self) -> "Scorer":
        if not hasattr(self, "scorer_"):
            raise InputError("This Ranker is not fitted yet. Call fit, or use Ranker.load.")
        return self.scorer_


def _labels(y: Any, config: DataConfig, caller: str) -> Any:
    """Values, a column's name, or weighted outcomes."""
    if config.outcomes and not (y is None or (isinstance(y, dict) and y == config.outcomes)):
        raise InputError(f"data.label names weighted outcomes, which are columns of X. Pass {caller} no y.")
    if y is None and not (config.outcomes or config.preferences):
        raise InputError(f"{caller} needs labels. Pass y.")
    return config.outcomes or y


def _warn_of_unused(data: Dataset, config: DataConfig) -> None:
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


def _queries(X: Frame, qid: Column | None, group: ArrayLike | None, prefix: str = "") -> Column:
    if qid is not None and group is None:
        return qid
    if qid is not None or group is None:
        raise InputError(f"Pass either {prefix}qid, each row's query, or {prefix}group, the lists' sizes.")
    sizes, rows = np.asarray(group), X.shape[0] if hasattr(X, "shape") else len(X)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or (sizes < 0).any() or sizes.sum() != rows:
        cause = f"{prefix}group must be the lists' sizes, which add up to the {rows:,} rows"
        raise InputError(f"{cause}. Pass an id for each row as {prefix}qid.")
    return np.arange(1, len(sizes) + 1).repeat(sizes.astype(np.int64))


def evaluate(
    y: ArrayLike,
    scores: ArrayLike,
    *,
    qid: ArrayLike,
    metrics: Sequence[str] | str = DEFAULT_METRICS,
    convention: str = "default",
    gain: str = "auto",
) -> dict[str, float | None]:
    """Each metric's mean over queries, or None where no query counts. The arrays have one value a row.

    >>> evaluate([1, 0, 2], [3.0, 2.0, 1.0], qid=[7, 7, 7], metrics="ndcg@10")
    {'ndcg@10': 0.6885...}
    """
    rows = len(np.asarray(y))
    labels = checked_labels(y, rows, {})
    data = Dataset.of(table_from_matrix(np.empty((rows, 0)), qid).with_labels(labels))
    data = with_gain(data, validate({"data": {"gain": gain}}).data, Request())
    values = one_per_row(np.asarray(scores, np.float64), rows, "scores")[data.rows]
    return Evaluator([metrics] if isinstance(metrics, str) else metrics, convention)(data, values).means
