"""The default `fit` beside LightGBM's 100 trees, on fold 1's numeric columns, with the data in memory."""

import time
import warnings
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

from ltr import Ranker, evaluate
from ltr.io.read import read_dataset
from ltr.io.request import Request
from scripts.bench.timing import header, medians, row
from scripts.bench.workload import Workload

Part = tuple[np.ndarray, np.ndarray, np.ndarray]  # The features, the labels and the lists' lengths.


def run(workload: Workload) -> None:
    warnings.filterwarnings("ignore", ".*eval_set.*")  # Older LightGBMs know only that argument.
    ours, theirs = ["ltr, s", "epochs", "NDCG@10"], ["LightGBM, s", "NDCG@10"]
    header("set", *ours, *theirs, "times as long", "to LightGBM's validation result, s")
    for folder in workload.sets:
        _measure(folder.name, *_fold(folder))
    _measure("generated lists of 4", *_short_lists(workload.scaled(4000, 30)))


def _fold(folder: Path) -> list[Part]:
    *parts, valid, test = sorted(folder.glob("S*"))
    train = read_dataset(parts)
    held_out = (read_dataset([path], None, Request(train.table.schema)) for path in (valid, test))
    return [(data.table.features[data.rows], data.labels, data.lengths) for data in (train, *held_out)]


def _short_lists(held_out: int) -> list[Part]:
    random = np.random.default_rng(0)
    weights, parts = random.normal(size=20), []
    for lists in (4 * held_out, held_out, held_out):
        X = random.normal(size=(4 * lists, 20)).astype(np.float32)
        merit = X @ weights + 2 * (X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + random.normal(size=len(X)))
        parts.append((X, np.digitize(merit, [2, 7]), np.full(lists, 4)))
    return parts


def _ndcg(model: Any, part: Part) -> float:
    X, y, queries = *part[:2], np.arange(len(part[2])).repeat(part[2])
    scores = model.predict(X, qid=queries) if isinstance(model, Ranker) else model.predict(X)
    return evaluate(y, scores, qid=queries)["ndcg@10"]


def _measure(name: str, train: Part, valid: Part, test: Part) -> None:
    ours, trees = Ranker(data={"shared_ids": "separate"}), lightgbm.LGBMRanker(verbose=-1)
    fitting = {"group": train[2], "eval_set": [valid[:2]], "eval_group": [valid[2]]}
    curves: list[list[tuple[float, float]]] = []

    def fit() -> None:
        started, curve = time.perf_counter(), []
        callback = [lambda record: curve.append((time.perf_counter() - started, record["ndcg@10"]))]
        ours.fit(*train[:2], **fitting, callbacks=callback)
        curves.append(curve)

    seconds, peer = medians(fit, lambda: trees.fit(*train[:2], **fitting), repeats=5)
    goal = _ndcg(trees, valid)
    reached = [next((at for at, result in curve if result >= goal), np.inf) for curve in curves[1:]]
    results = [f"{_ndcg(model, test):.4f}" for model in (ours, trees)]
    row(name, seconds, len(ours.history_), results[0], peer, results[1], seconds / peer, np.median(reached))
