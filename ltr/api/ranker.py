"""The estimator."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ltr import own
from ltr.api import arguments
from ltr.api.arguments import Column, Frame, Labels, labels_of, queries_of, with_names, with_weights
from ltr.api.metrics import MetricLike, as_dict
from ltr.config import Config, DataConfig
from ltr.config.loading import validate, with_setting
from ltr.data.dataset import Dataset
from ltr.data.shared_ids import check_held_out
from ltr.data.splits import check_trainable, make_splits
from ltr.errors import InputError, needing, suggestion
from ltr.files import check_output
from ltr.io.arrays import collected, dataset_from
from ltr.io.request import Request
from ltr.models import shapley
from ltr.models.checkpoint import load_model, save_model, schema_of
from ltr.models.scorer import Scorer
from ltr.training.devices import pick_device
from ltr.training.fit import Observer, fit
from ltr.training.folder import RunFolder
from ltr.training.inherit import with_inherited_data
from ltr.training.tracking import trackers
from ltr.training.trainer import Record, Trainer, best_epoch

Settings = Mapping[str, Any] | None
Callback = Callable[[Record], object]
_FILE_SETTINGS = ("train", "valid", "test", "label_file")
_IMPORTANCE_ROWS = 1000


class _NotFitted(InputError, NotFittedError):
    pass


class Ranker(BaseEstimator):
    """A scikit-learn estimator. Each argument is a section of the config.

    A class or a function of your own may stand wherever the config names one: as the `type` of `model`, as
    the `loss`, and among the `metrics`.

    Attributes:
        history_: A dict for each epoch, as in a run's `metrics.jsonl`.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(600, 4))
        >>> y, qid = X[:, 0] + X[:, 1] > 1, np.arange(600) // 10
        >>> ranker = Ranker(loss="listmle", train={"epochs": 5}).fit(X, y, qid=qid)
        >>> ranker.predict(X, qid=qid).shape
        (600,)
    """

    scorer_: Scorer
    history_: list[Record]
    # With metadata routing, a ranker always wants the queries.
    __metadata_request__fit = __metadata_request__predict = __metadata_request__score = {"qid": True}

    def __init__(
        self,
        *,
        data: Settings = None,
        model: Settings = None,
        loss: Any = None,
        sampling: Settings = None,
        train: Settings = None,
        metrics: Sequence[MetricLike] | None = None,
        convention: str | None = None,
    ) -> None:
        self.data, self.model, self.loss, self.sampling = data, model, loss, sampling
        self.train, self.metrics, self.convention = train, metrics, convention

    def fit(
        self,
        X: Frame,
        y: Labels = None,
        *,
        qid: Column | None = None,
        group: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        eval_set: Sequence[tuple[Frame, Labels]] = (),
        eval_qid: Sequence[Column] = (),
        eval_group: Sequence[ArrayLike] = (),
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """Train a new model.

        Args:
            X: A NumPy or SciPy matrix `[rows, features]`, or a pandas, polars or Arrow frame.
            y: Each row's label, the name of their column, or a weight for each outcome column.
            qid: Each row's query, or the name of their column. By default `data.query`, or a usual name.
            group: Instead of `qid`, the sizes of consecutive lists.
            sample_weight: For each row the weight of its list, or the name of their column.
            eval_set: One `(X, y)` that picks the best epoch. Without it, queries are held out.
            eval_qid: Its `qid`, in a list.
            eval_group: Its `group`, in a list.
            callbacks: Each is called with each epoch's entry of `history_`. Returning True ends the training.
        """
        config, X = with_inherited_data(self._config()), collected(X)
        if isinstance(y, dict):
            config = config.with_data(label=validate({"data": {"label": y}}).data.label)
        if isinstance(sample_weight, str):
            config, sample_weight = config.with_data(weight=sample_weight), None
        request = Request(
            schema_of(config.train.init), training=True, leaks=True, inherits=bool(config.train.init)
        )
        y, queries = labels_of(y, config.data, "fit"), queries_of(X, qid, group, config.data.query)
        train, valid = with_weights(dataset_from(X, y, queries, config.data, request), sample_weight), None
        arguments.check_scorable(X, schema := train.table.schema)
        arguments.warn_of_unused(train, config.data)
        check_trainable(train)
        if len(eval_set) > 1:
            raise InputError("eval_set takes one (X, y). Pass only the one that should pick the best epoch.")
        if eval_set:
            X, y = collected(eval_set[0][0]), labels_of(eval_set[0][1], config.data, "eval_set")
            given = next(iter(eval_qid), None), next(iter(eval_group), None)
            queries = queries_of(X, *given, arguments.query_column(X, schema.roles.get("query")), "eval_")
            settings = config.data.resolved(train.table.origin.roles)
            valid = dataset_from(X, y, queries, settings, Request(schema, clicks=True))
            check_held_out({"X": train, "eval_set": valid}, config.data)
        splits = make_splits(train, valid, None, config.data)
        with trackers(config, lambda: RunFolder.new("fit-").path) as tracking:
            fitted = fit(
                config, splits, [*tracking, _Callbacks([callbacks] if callable(callbacks) else callbacks)]
            )
        self.scorer_, self.history_ = fitted.model, fitted.history
        self.scorer_.history = fitted.history
        # Importances cost about as much as an epoch, so they wait until they are read.
        self._importances: Dataset | np.ndarray | None = (
            (splits.valid or train).subsample(_IMPORTANCE_ROWS).copy()
        )
        return self

    def predict(self, X: Frame, *, qid: Column | None = None) -> np.ndarray:
        """A float32 score for each row, in order. Higher is better.

        Args:
            X: As in `fit`. A frame's columns are matched by name.
            qid: As in `fit`, or 0 if all rows are one list. Only a model that reads whole lists needs it.
        """
        data = self._lists(X, qid, self._fitted().reads_lists)
        return data.in_input_order(self.scorer_.score(data))

    def explain(self, X: Frame, *, qid: Column | None = None) -> Any:
        """Each row's `score`, its `base`, and the Shapley value of each column, which add up to the score.

        The base is the score of the list's average document. A pandas or polars frame gives one of its own
        kind, and anything else a dict of arrays.
        """
        data = self._lists(X := collected(X), qid, needs_lists=True)
        explained = shapley.explain(self.scorer_, data).by_name()
        columns = {name: data.in_input_order(each) for name, each in explained.items()}
        if type(X).__name__ != "DataFrame":
            return columns
        return type(X)(columns, index=X.index) if hasattr(X, "iloc") else type(X)(columns)

    def score(
        self, X: Frame, y: Labels = None, *, qid: Column | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The first of the model's metrics, as a mean over the queries. The arguments are as in `fit`."""
        data = self._labelled(X, y, qid)
        values = self.scorer_.evaluator.per_query(data, self.scorer_.score(data))
        weights = with_weights(data, sample_weight).weights[counted := ~np.isnan(values)]
        return float(np.average(values[counted], weights=weights)) if weights.any() else np.nan

    def evaluate(
        self, X: Frame, y: Labels = None, *, qid: Column | None = None, per_query: bool = False
    ) -> dict[str, Any]:
        """All of the model's metrics, in the forms that `ltr.evaluate` gives."""
        data = self._labelled(X, y, qid)
        return as_dict(self.scorer_.evaluator(data, self.scorer_.score(data)), per_query)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the checkpoint that the command line reads. A name that ends in `.onnx` exports instead."""
        if Path(path).suffix.lower() == ".onnx":
            return self.export(path, overwrite=overwrite)
        check_output(Path(path), [], overwrite, "overwrite=True")
        save_model(self._fitted(), Path(path))

    def export(
        self, path: str | os.PathLike[str], *, integer_ids: bool = False, overwrite: bool = False
    ) -> None:
        """Write the whole model as ONNX, as `ltr export` does."""
        check_output(Path(path), [], overwrite, "overwrite=True")
        with needing("export"):
            from ltr.export import export
        export(self._fitted(), Path(path), integer_ids)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *own_parts: Any, device: str = "cpu") -> Self:
        """Open a run folder or a model file.

        Args:
            path: The folder or the file.
            own_parts: The backbone and the metrics of your own that it names, as objects or by name. No other
                code is run.
            device: Where it scores, as in `train.device`.
        """
        for part in own_parts:
            own.allow(part)
        place = pick_device(validate({"train": {"device": device}}).train.device)
        model, folder = load_model(Path(path)).to(place), RunFolder(Path(path))
        settings: dict[str, Any] = {key: model.record.get(key) for key in cls._get_param_names()}
        data = {key: value for key, value in (settings["data"] or {}).items() if key not in _FILE_SETTINGS}
        ranker = cls(**settings).set_params(data=data)
        model.history = folder.read_log() if folder.log_file.exists() else model.history
        ranker.scorer_, ranker.history_, ranker._importances = model, model.history, None
        return ranker

    @property
    def best_epoch_(self) -> int:
        """The epoch that was kept, counted from 1."""
        return best_epoch(self.history_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns in use: the numeric ones, then each other kind's."""
        by_kind = self.scorer_.spec.schema.by_kind()
        return np.array([name for names in by_kind.values() for name in names], object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    @property
    def feature_importances_(self) -> np.ndarray:
        """For each of `feature_names_in_`, its share of the absolute contributions on validation lists."""
        if self._importances is None:
            raise AttributeError("A loaded model holds no data. Average the sizes of what `explain` gives.")
        if isinstance(self._importances, Dataset):
            explained = shapley.explain(self.scorer_, self._importances)
            sizes = dict(
                zip(explained.columns, np.abs(explained.contributions).sum(0, np.float64), strict=True)
            )
            self._importances = np.array([sizes[name] for name in self.feature_names_in_]) / (
                sum(sizes.values()) or 1
            )
        return self._importances

    def set_params(self, **params: Any) -> Self:
        """Also takes one setting of a section, as in `train__lr=0.01`."""
        for name, value in params.items():
            section, _, key = name.partition("__")
            if section not in (sections := self.get_params(deep=False)):
                raise InputError(f"Ranker has no parameter {section!r}. {suggestion(section, sections)}")
            before = {"name": sections[section]} if callable(sections[section]) else sections[section]
            setattr(
                self, section, with_setting(before, key.replace("__", "."), value, name) if key else value
            )
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle must open on a machine without a GPU."""
        state = dict(super().__getstate__())
        return state | {"scorer_": self.scorer_.on_cpu()} if "scorer_" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _config(self) -> Config:
        given = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        config = validate({name: with_names(value) for name, value in given.items()})
        if named := [key for key in _FILE_SETTINGS if getattr(config.data, key)]:
            raise InputError(f"data.{named[0]} is for the command line. Pass the data to fit.")
        return config.allowing_own_parts()

    def _fitted(self) -> Scorer:
        if not hasattr(self, "scorer_"):
            raise _NotFitted("This Ranker is not fitted yet. Call fit, or use Ranker.load.")
        return self.scorer_

    def _lists(self, X: Frame, qid: Column | None, needs_lists: bool) -> Dataset:
        schema, X = self._fitted().spec.schema, collected(X)
        if qid is None and needs_lists and not (qid := arguments.query_column(X, schema.roles.get("query"))):
            raise InputError("This reads whole lists. Pass qid, or qid=0 if X is one list.")
        if qid is None and "query_text" in schema.roles:  # No row may take another's query.
            qid = np.arange(len(X))
        data = dataset_from(X, None, 0 if qid is None else qid, DataConfig(), Request(schema))
        if qid is None:
            data = Dataset(data.table, data.rows, np.arange(len(data.rows) + 1))
        self.scorer_.check(data)
        return data

    def _labelled(self, X: Frame, y: Labels, qid: Column | None) -> Dataset:
        spec, X = self._fitted().spec, collected(X)
        with_names(self.metrics)  # A process that has unpickled this ranker does not know them yet.
        if own.is_own(first := spec.evaluator.metrics[0]):  # Another must not take its place unseen.
            own.imported(first, "metrics")
        config = DataConfig(**spec.label_settings)
        if y is not None:
            config = config.model_copy(update={"label": y if isinstance(y, dict) else None})
        elif not (config.outcomes or config.preferences):
            y = spec.schema.roles.get("label")
        queries = queries_of(X, qid, None, arguments.query_column(X, spec.schema.roles.get("query")))
        data = dataset_from(
            X, labels_of(y, config, "score"), queries, config, Request(spec.schema, clicks=True)
        )
        self.scorer_.check(data)
        return data


@dataclass
class _Callbacks(Observer):
    callbacks: Sequence[Callback]

    def on_epoch(self, trainer: Trainer, record: Record) -> None:
        answers = [callback(dict(record)) for callback in self.callbacks]
        trainer.is_stopped |= any(isinstance(each, bool | np.bool_) and each for each in answers)
