"""Tree rankers from their own libraries, on the same rows and columns, stopped early by validation."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.data.splits import Splits
from ltr.errors import InputError, RunError, needing, suggestion
from ltr.metrics import evaluate

_PATIENCE = 50
_MOST_GRADES = 31
_GRID = [
    {"num_leaves": leaves, "min_data_in_leaf": rows, "feature_fraction": share, "learning_rate": 0.05}
    for leaves, rows, share in product((4, 15, 63), (10, 50), (0.3, 1.0))
]


def lightgbm_default(splits: Splits, config: Config, seed: int) -> np.ndarray:
    return _lightgbm(splits, config, seed, [{}], rounds=100)


def lightgbm_tuned(splits: Splits, config: Config, seed: int) -> np.ndarray:
    """The best on validation of 12 settings."""
    return _lightgbm(splits, config, seed, _GRID, rounds=500)


def _lightgbm(
    splits: Splits, config: Config, seed: int, grid: list[dict[str, Any]], rounds: int
) -> np.ndarray:
    import lightgbm

    train, valid, test = _parts(splits)
    numeric = train.source.features.shape[1]
    categorical = list(range(numeric, numeric + len(train.source.categories)))
    # LightGBM takes whole grades, so other labels go by their place among the gains that it is given.
    levels = np.unique(np.concatenate([train.labels, valid.labels]).clip(0))
    if len(levels) > _MOST_GRADES:
        levels = np.unique(np.quantile(levels, np.linspace(0, 1, _MOST_GRADES)))
    gains = np.exp2(levels.astype(float) - max(levels[-1] - _MOST_GRADES, 0))
    common = {
        "objective": "lambdarank",
        "eval_at": [10],
        "seed": seed,
        "verbose": -1,
        "feature_pre_filter": False,
    }
    common["label_gain"] = (gains - gains[0]).tolist()

    def dataset(data: Dataset, **more: Any) -> Any:
        grades = levels.searchsorted(data.labels.clip(0), "right") - 1
        return lightgbm.Dataset(
            _matrix(data, train), grades, group=data.lengths, categorical_feature=categorical, **more
        )

    shown = train.source.numbers.get("position")
    learned = dataset(
        train,
        weight=train.weights.repeat(train.lengths) if "weight" in train.source.numbers else None,
        position=None if shown is None else shown[train.rows].astype(np.int32),
    )
    watched = [dataset(valid, reference=learned)]
    stop: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
    try:
        models = [lightgbm.train(common | each, learned, rounds, watched, callbacks=stop) for each in grid]
    except lightgbm.basic.LightGBMError as error:
        raise RunError(f"LightGBM refused the data: {error}") from None

    def result(model: Any) -> float:
        scores, metric = model.predict(_matrix(valid, train)), config.metrics[0]
        return evaluate(valid, scores, [metric], config.convention).means[metric] or 0

    best = max(models, key=result) if len(models) > 1 else models[0]
    return np.asarray(best.predict(_matrix(test, train)))


def catboost_default(splits: Splits, config: Config, seed: int) -> np.ndarray:
    import catboost

    train, valid, test = _parts(splits)

    def pool(data: Dataset) -> Any:
        texts = [column.values[column.codes[data.rows]].tolist() for column in data.source.categories]
        categories = np.array([[text.encode() for text in column] for column in texts], object).T.copy()
        numbers = data.source.features[data.rows]
        return catboost.Pool(
            catboost.FeaturesData(numbers if numbers.size else None, categories if texts else None),
            data.labels.clip(0),
            group_id=np.arange(len(data)).repeat(data.lengths),
            group_weight=data.weights.repeat(data.lengths) if "weight" in data.source.numbers else None,
        )

    model = catboost.CatBoostRanker(
        loss_function="YetiRank",
        eval_metric="NDCG:top=10;type=Exp",
        random_seed=seed,
        logging_level="Silent",
        allow_writing_files=False,
    )
    try:
        model.fit(pool(train), eval_set=pool(valid), early_stopping_rounds=2 * _PATIENCE)
    except catboost.CatBoostError as error:
        raise RunError(f"CatBoost refused the data: {error}") from None
    return np.asarray(model.predict(pool(test)))


Baseline = Callable[[Splits, Config, int], np.ndarray]
BASELINES: dict[str, Baseline] = {
    "lightgbm": lightgbm_default,
    "lightgbm-tuned": lightgbm_tuned,
    "catboost": catboost_default,
}


def load_baseline(name: str) -> Baseline:
    """A function that gives the test part's scores. Its library is imported now, to fail before any work."""
    if name not in BASELINES:
        raise InputError(f"There is no baseline {name!r}. {suggestion(name, BASELINES)}")
    with needing("baselines"):
        __import__(name.partition("-")[0])
    return BASELINES[name]


def _parts(splits: Splits) -> tuple[Dataset, Dataset, Dataset]:
    if splits.valid is None or splits.test is None or splits.train.source.preferences:
        raise InputError("A tree baseline needs labels and a validation part. Give both, or drop --baseline.")
    return splits.train, splits.valid, splits.test


def _matrix(data: Dataset, train: Dataset) -> np.ndarray:
    """The features, then each category by its number in the training data."""
    columns = [data.source.features[data.rows]]
    for own, known in zip(data.source.categories, train.source.categories, strict=True):
        numbers = {value: number for number, value in enumerate(known.values.tolist())}
        lookup = np.array([numbers.get(value, np.nan) for value in own.values.tolist()], np.float32)
        columns.append(lookup[own.codes[data.rows], None])
    return np.hstack(columns)
