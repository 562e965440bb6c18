"""Tree rankers from their own libraries, on the same rows and columns, stopped early by validation."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from ltr.data.dataset import Dataset
from ltr.data.splits import Splits
from ltr.errors import InputError, RunError, needing, suggestion
from ltr.feedback import Clicks, Preferences
from ltr.metrics import Evaluator

_PATIENCE = 50
_MAX_GRADES = 31
_GRID = [
    {"num_leaves": leaves, "min_data_in_leaf": rows, "feature_fraction": share, "learning_rate": 0.05}
    for leaves, rows, share in product((4, 15, 63), (10, 50), (0.3, 1.0))
]


def lightgbm_default(splits: Splits, evaluator: Evaluator, seed: int) -> np.ndarray:
    return _lightgbm(splits, evaluator, seed, [{}], rounds=100)


def lightgbm_tuned(splits: Splits, evaluator: Evaluator, seed: int) -> np.ndarray:
    """The best on validation of 12 settings."""
    return _lightgbm(splits, evaluator, seed, _GRID, rounds=500)


def _lightgbm(
    splits: Splits, evaluator: Evaluator, seed: int, grid: list[dict[str, Any]], rounds: int
) -> np.ndarray:
    import lightgbm

    train, valid, test = _parts(splits)
    categorical = [index for index, (*_, values) in enumerate(train.table.columns()) if values is not None]
    # LightGBM takes whole grades, so other labels go by their index among the gains that it is given.
    levels = np.unique(np.concatenate([train.labels, valid.labels]).clip(0))
    if len(levels) > _MAX_GRADES:
        levels = np.unique(np.quantile(levels, np.linspace(0, 1, _MAX_GRADES)))
    gains = np.exp2(levels.astype(float) - max(levels[-1] - _MAX_GRADES, 0))
    common = {"objective": "lambdarank", "eval_at": [10], "label_gain": (gains - gains[0]).tolist()}
    common |= {"seed": seed, "verbose": -1, "feature_pre_filter": False}

    def dataset(data: Dataset, **more: Any) -> Any:
        grades = levels.searchsorted(data.labels.clip(0), "right") - 1
        return lightgbm.Dataset(
            _matrix(data, train), grades, group=data.lengths, categorical_feature=categorical, **more
        )

    shown = train.feedback.positions if isinstance(train.feedback, Clicks) else None
    training = dataset(
        train,
        weight=train.weights.repeat(train.lengths) if train.table.weights is not None else None,
        position=None if shown is None else shown.astype(np.int32),
    )
    validation = [dataset(valid, reference=training)]
    stop: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
    try:
        models = [
            lightgbm.train(common | each, training, rounds, validation, callbacks=stop) for each in grid
        ]
    except lightgbm.basic.LightGBMError as error:
        raise RunError(f"LightGBM refused the data: {error}") from None

    best = max(
        models, key=lambda model: evaluator.mean(valid, np.asarray(model.predict(_matrix(valid, train))))
    )
    return np.asarray(best.predict(_matrix(test, train)))


def catboost_default(splits: Splits, evaluator: Evaluator, seed: int) -> np.ndarray:
    import catboost

    train, valid, test = _parts(splits)

    def pool(data: Dataset) -> Any:
        texts = [
            values[codes[data.rows]].tolist()
            for _, codes, values in data.table.columns()
            if values is not None
        ]
        categories = np.array([[text.encode() for text in column] for column in texts], object).T.copy()
        numbers = np.hstack(
            [each.cells[data.rows] for each in data.table.blocks.values() if not each.dictionaries],
            dtype=np.float32,
        )
        return catboost.Pool(
            catboost.FeaturesData(numbers if numbers.size else None, categories if texts else None),
            data.labels.clip(0),
            group_id=np.arange(len(data)).repeat(data.lengths),
            group_weight=data.weights.repeat(data.lengths) if data.table.weights is not None else None,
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


Baseline = Callable[[Splits, Evaluator, int], np.ndarray]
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
    if splits.valid is None or splits.test is None or isinstance(splits.train.feedback, Preferences):
        raise InputError("A tree baseline needs labels and a validation part. Give both, or drop --baseline.")
    return splits.train, splits.valid, splits.test


def _matrix(data: Dataset, train: Dataset) -> np.ndarray:
    """All columns, with each category as its code in the training data. LightGBM takes -1 as missing."""
    columns = []
    for block, known in zip(data.table.blocks.values(), train.table.blocks.values(), strict=True):
        columns += [] if block.dictionaries else [block.cells[data.rows]]
        for own, other in zip(block.coded(), known.coded(), strict=True):
            columns.append(own.lookup(other.index, -1)[own.codes[data.rows], None])
    return np.hstack(columns, dtype=np.float32)
