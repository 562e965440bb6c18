"""Tree rankers on the same rows and columns, in a process of their own.

They and torch each bring an OpenMP runtime, and two of those in one process can crash it.
"""

import multiprocessing
import time
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from ltr.data.dataset import Dataset
from ltr.data.splits import Splits
from ltr.errors import InputError, RunError, needing, suggestion
from ltr.experiments.trees import BASELINES, Part, library_of, serve
from ltr.feedback import Preferences
from ltr.metrics import Evaluator


def check_baseline(name: str) -> None:
    """To fail before any work."""
    if name not in BASELINES:
        raise InputError(f"There is no baseline {name!r}. {suggestion(name, BASELINES)}")
    with needing("baselines"):
        if not find_spec(library_of(name)):
            raise ModuleNotFoundError(name=library_of(name))


def tree_features(train: Dataset, valid: Dataset, test: Dataset) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each, in list order: a float32 matrix, and its categories' codes, with -1 for an unseen one."""
    known = [each for block in train.table.blocks.values() for each in block.coded()]
    seen = [sorted(each.values[np.unique(each.codes[train.rows])].tolist()) for each in known]
    indices = [{value: code for code, value in enumerate(values)} for values in seen]
    features = []
    for data in (train, valid, test):
        blocks = data.table.blocks.values()
        numbers = [block.cells[data.rows] for block in blocks if not block.dictionaries]
        columns = zip((each for block in blocks for each in block.coded()), indices, strict=True)
        codes = np.array([each.lookup(index, -1)[each.codes[data.rows]] for each, index in columns], np.int32)
        features.append((np.hstack(numbers, dtype=np.float32), codes.reshape(-1, len(data.rows)).T.copy()))
    return features


class TreeWorker:
    """A context whose one process starts at the first request, and serves all."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would inherit torch.
        self._ours, self._theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(self._theirs,), daemon=True)

    def __enter__(self) -> "TreeWorker":
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.is_alive():
            self._process.kill()
            self._process.join()

    @cached_property
    def _connection(self) -> Connection:
        self._process.start()
        self._theirs.close()  # So that its death ends a wait.
        return self._ours

    def scores(
        self, name: str, splits: Splits, evaluator: Evaluator, seed: int, refit: bool = False
    ) -> tuple[np.ndarray, float]:
        """The test part's scores, and the seconds of training and scoring."""
        if splits.valid is None or splits.test is None or isinstance(splits.train.feedback, Preferences):
            raise InputError("A tree baseline needs labels and a validation part. Give both, or drop it.")
        held_out = splits.valid, splits.test
        scores, picked, seconds = self._ask(name, [splits.train, *held_out], evaluator, seed, None)
        if refit and splits.whole:
            scores, _, more = self._ask(name, [splits.whole(), *held_out], evaluator, seed, picked)
            seconds += more
        return scores, seconds

    def _ask(
        self, name: str, sets: list[Dataset], evaluator: Evaluator, seed: int, picked: Any
    ) -> tuple[np.ndarray, Any, float]:
        started = time.perf_counter()
        features = zip(tree_features(*sets), sets, strict=True)
        parts = [Part(*matrices, _lists(data, evaluator)) for matrices, data in features]
        preparing = time.perf_counter() - started
        try:
            self._connection.send((name, parts, evaluator, seed, picked))
            del parts, features
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            answer = "its process died, perhaps for lack of memory. Use fewer rows or features."
        if isinstance(answer, str):
            raise RunError(f"{name} failed: {answer}")
        return answer[0], answer[1], preparing + answer[2]


def _lists(data: Dataset, evaluator: Evaluator) -> Dataset:
    """Only what the metric and the weighting need, in a table that can be sent."""
    own = replace(data, table=replace(data.table, blocks={})).copy()
    docs = data.table.doc_ids(data.rows).take if evaluator.convention == "trec" else None
    return replace(own, table=replace(own.table, docs=docs, weights=data.weights.repeat(data.lengths)))
