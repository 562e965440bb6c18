"""Tree rankers from their own libraries, on the same rows and columns, stopped early by validation."""

from collections.abc import Callable
from functools import partial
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


def lightgbm_scores(splits: Splits, evaluator: Evaluator, seed: int, tuned: bool = False) -> np.ndarray:
    """With the library's defaults, or if `tuned` the best on validation of 12 settings."""
    import lightgbm

    train, valid, test = _parts(splits)
    grid, rounds = (_GRID, 500) if tuned else ([{}], 100)
    categorical = [index for index, (*_, values) in enumerate(train.table.columns()) if values is not None]
    # LightGBM takes whole grades, so other labels go by their index among the gains that it is given.
    levels = np.unique(np.concatenate([train.labels, valid.labels]).clip(0))
    if len(levels) > _MAX_GRADES:
        levels = np.unique(np.quantile(levels, np.linspace(0, 1, _MAX_GRADES)))
    gains = np.exp2(levels.astype(float) - max(levels[-1] - _MAX_GRADES, 0))
    common = {"objective": "lambdarank", "eval_at": [10], "label_gain": (gains - gains[0]).tolist()}
    common |= {"seed": seed, "verbose": -1, "feature_pre_filter": False}

    def dataset(data: Dataset, **options: Any) -> Any:
        grades = levels.searchsorted(data.labels.clip(0), "right") - 1
        options |= {"group": data.lengths, "categorical_feature": categorical}
        return lightgbm.Dataset(_matrix(data, train), grades, **options)

    def predict(model: Any, data: Dataset) -> np.ndarray:
        return np.asarray(model.predict(_matrix(data, train)))

    shown = train.feedback.positions if isinstance(train.feedback, Clicks) else None
    positions = None if shown is None else shown.astype(np.int32)
    training = dataset(train, weight=_row_weights(train), position=positions)
    validation = [dataset(valid, reference=training)]
    stop: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
    try:
        models = [lightgbm.train(common | own, training, rounds, validation, callbacks=stop) for own in grid]
    except lightgbm.basic.LightGBMError as error:
        raise RunError(f"LightGBM refused the data: {error}") from None
    return predict(max(models, key=lambda model: evaluator.mean(valid, predict(model, valid))), test)


def catboost_scores(splits: Splits, evaluator: Evaluator, seed: int) -> np.ndarray:
    import catboost

    train, valid, test = _parts(splits)

    def pool(data: Dataset) -> Any:
        blocks = data.table.blocks.values()
        texts = [each.values[each.codes[data.rows]].tolist() for block in blocks for each in block.coded()]
        categories = np.array([[text.encode() for text in column] for column in texts], object).T.copy()
        numeric = (block for block in blocks if not block.dictionaries)
        numbers = np.hstack([block.cells[data.rows] for block in numeric], dtype=np.float32)
        features = catboost.FeaturesData(numbers if numbers.size else None, categories if texts else None)
        lists = np.arange(len(data)).repeat(data.lengths)
        return catboost.Pool(features, data.labels.clip(0), group_id=lists, group_weight=_row_weights(data))

    objective = {"loss_function": "YetiRank", "eval_metric": "NDCG:top=10;type=Exp"}
    quiet = {"logging_level": "Silent", "allow_writing_files": False}
    model = catboost.CatBoostRanker(**objective, **quiet, random_seed=seed)
    try:
        model.fit(pool(train), eval_set=pool(valid), early_stopping_rounds=2 * _PATIENCE)
    except catboost.CatBoostError as error:
        raise RunError(f"CatBoost refused the data: {error}") from None
    return np.asarray(model.predict(pool(test)))


Baseline = Callable[[Splits, Evaluator, int], np.ndarray]
BASELINES: dict[str, Baseline] = {
    "lightgbm": lightgbm_scores,
    "lightgbm-tuned": partial(lightgbm_scores, tuned=True),
    "catboost": catboost_scores,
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


def _row_weights(data: Dataset) -> np.ndarray | None:
    return None if data.table.weights is None else data.weights.repeat(data.lengths)


def _matrix(data: Dataset, train: Dataset) -> np.ndarray:
    """All columns, with each category as its code in the training data. LightGBM takes -1 as missing."""
    columns = []
    for block, known in zip(data.table.blocks.values(), train.table.blocks.values(), strict=True):
        columns += [] if block.dictionaries else [block.cells[data.rows]]
        for own, other in zip(block.coded(), known.coded(), strict=True):
            columns.append(own.lookup(other.index, -1)[own.codes[data.rows], None])
    return np.hstack(columns, dtype=np.float32)
