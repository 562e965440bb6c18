"""Train LightGBM and CatBoost. This runs in the baselines' own process, so nothing here may import torch."""

import signal
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from ltr.data.dataset import Dataset, offsets_of
from ltr.data.digests import matrix_digests
from ltr.feedback import Clicks
from ltr.metric_names import Convention
from ltr.metrics import Evaluator
from ltr.own import allow

_MAX_TREES, _PATIENCE = 1000, 50
_MAX_GRADES = 1000
_MAX_EXPONENT = 30
_GRID = [
    {"num_leaves": leaves, "min_data_in_leaf": rows, "feature_fraction": share, "learning_rate": 0.05}
    for leaves, rows, share in product((4, 15, 63), (10, 50), (0.3, 1.0))
]


@dataclass(frozen=True)
class Part:
    """Train, valid or test. The matrices' rows are those of the table of `lists`, which has no features."""

    numbers: np.ndarray  # float32, with NaN for missing.
    codes: np.ndarray  # Integers, with -1 for a category that training never saw.
    lists: Dataset
    directions: list[int]  # Of the first numbers: 1 or -1 where the score must rise or fall.

    def shuffled(self, seed: int) -> Part:
        """In an order that follows from the content alone, since both libraries break ties by row."""
        data = self.lists
        columns = enumerate((self.numbers, self.codes, data.labels[:, None]), seed)
        keys = np.sum([matrix_digests(matrix, salt) for salt, matrix in columns], 0)
        list_keys = np.add.reduceat(keys, data.offsets[:-1])
        order = np.argsort(list_keys, kind="stable")
        rows = np.lexsort((keys, order.argsort().repeat(data.lengths)))
        return replace(self, lists=Dataset(data.table, rows, offsets_of(data.lengths[order])))

    def targets(self, propensities: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label and weight, with gains divided by any propensities, as for the network."""
        data = self.lists
        labels, factors = Clicks(
            data.labels.clip(0), None, propensities, linear_gain=data.feedback.linear_gain
        ).targets(data.offsets, 0)
        return labels, (data.weights * factors).repeat(data.lengths)


def _lightgbm(grid: list[Any], parts: list[Part], judge: Evaluator, seed: int, picked: Any) -> Any:
    import lightgbm

    train, valid, test = parts
    # LightGBM learns position bias itself where the propensities are not given.
    shown = train.lists.feedback.biased_positions
    labels, weights = train.targets(judge.propensities(train.lists) if shown is None else None)
    # It takes whole grades, so labels go by their index among the gains that it is given.
    levels = np.unique(np.append(labels, 0)).astype(float)
    if len(levels) > _MAX_GRADES:
        levels = np.quantile(levels, np.linspace(0, 1, _MAX_GRADES))
    is_linear = Convention.named(judge.convention).gain == "linear" or train.lists.feedback.linear_gain
    gains = levels if is_linear else np.exp2(levels - max(levels[-1] - _MAX_EXPONENT, 0))
    common = {"objective": "lambdarank", "metric": "None", "label_gain": (gains - gains[0]).tolist()}
    common |= {"seed": seed, "verbose": -1, "feature_pre_filter": False}

    if any(train.directions):
        directions = np.pad(
            train.directions, (train.codes.shape[1], train.numbers.shape[1] - len(train.directions))
        )
        common |= {"monotone_constraints": directions.tolist(), "monotone_constraints_method": "intermediate"}

    def matrix(part: Part) -> np.ndarray:
        return np.hstack([part.codes, part.numbers], dtype=np.float32)[part.lists.rows]

    def metric(scores: np.ndarray, _: Any) -> tuple[str, float, bool]:
        return "metric", judge.mean(valid.lists, scores), True

    training = lightgbm.Dataset(
        matrix(train),
        levels.searchsorted(labels, "right") - 1,
        weight=weights,
        group=train.lists.lengths,
        position=None if shown is None else shown.astype(np.int32),
        categorical_feature=list(range(train.codes.shape[1])),
    )
    if picked:
        return lightgbm.train(common | picked[0], training, picked[1]).predict(matrix(test)), picked
    validation = [training.create_valid(matrix(valid))]
    stop: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
    grow = partial(lightgbm.train, train_set=training, valid_sets=validation, feval=metric, callbacks=stop)
    models = ((grow(common | own, num_boost_round=_MAX_TREES), own) for own in grid)
    best, own = max(models, key=lambda each: each[0].best_score["valid_0"]["metric"])
    return best.predict(matrix(test)), (own, best.best_iteration)


def _catboost(parts: list[Part], judge: Evaluator, seed: int, picked: Any) -> Any:
    import catboost

    train, valid, test = parts

    def pool(part: Part) -> Any:
        data = part.lists
        numbers, codes = part.numbers[data.rows], part.codes[data.rows].astype(bytes).astype(object)
        features = catboost.FeaturesData(numbers if numbers.size else None, codes if codes.size else None)
        labels, weights = part.targets(judge.propensities(data))
        lists = np.arange(len(data)).repeat(data.lengths)
        return catboost.Pool(features, labels, group_id=lists, group_weight=weights)

    is_large = max(train.lists.labels.max(), valid.lists.labels.max()) >= _MAX_EXPONENT
    gain = "Base" if is_large or train.lists.feedback.linear_gain else "Exp"
    objective: dict[str, Any] = {"loss_function": "YetiRank", "eval_metric": f"NDCG:top=10;type={gain}"}
    constraints = {index: each for index, each in enumerate(train.directions) if each}
    objective |= {"monotone_constraints": constraints} if constraints else {}
    quiet = {"logging_level": "Silent", "allow_writing_files": False}
    model = catboost.CatBoostRanker(**objective, **quiet, random_seed=seed, **picked or {})
    if picked:
        return model.fit(pool(train)).predict(pool(test)), picked
    validation = pool(valid)
    # It takes no ranking metric from outside, so its own ends the growth and ours picks the number of trees.
    model.fit(pool(train), eval_set=validation, early_stopping_rounds=2 * _PATIENCE, use_best_model=False)
    results = [judge.mean(valid.lists, scores) for scores in model.staged_predict(validation)]
    trees = int(np.argmax(results)) + 1
    return model.predict(pool(test), ntree_end=trees), {
        "iterations": trees,
        "learning_rate": model.learning_rate_,
    }


# Each gives the test scores and the settings that validation picked, which a refit passes back.
BASELINES: dict[str, Any] = {
    "lightgbm": partial(_lightgbm, [{}]),
    "lightgbm-tuned": partial(_lightgbm, _GRID),
    "catboost": _catboost,
}


def library_of(baseline: str) -> str:
    return baseline.partition("-")[0]


def serve(parent: Connection) -> None:
    """Answer each request with a baseline's result and its seconds, or with an error's text."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends this process.
    with suppress(EOFError, ConnectionError):
        while True:
            parent.send(_answer(*parent.recv()))


def _answer(name: str, parts: list[Part], judge: Evaluator, seed: int, picked: Any) -> tuple[Any, ...] | str:
    train, valid, test = parts
    try:
        # Loading the library and the metric's compiled loops is no part of a training's time.
        __import__(library_of(name))
        allow(judge.metrics[0])  # The config that names it was read in the parent.
        judge.mean(valid.lists, np.zeros(len(valid.lists.rows)))
        started = time.perf_counter()
        parts = [train.shuffled(seed), valid.shuffled(seed), test]
        return *BASELINES[name](parts, judge, seed % 2**31, picked), time.perf_counter() - started
    except Exception as error:
        return f"{type(error).__name__}: {error}"
