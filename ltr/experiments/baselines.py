"""Tree rankers on the same rows and derived features, in a process of their own.

They and torch each bring an OpenMP runtime, and two of those in one process can crash it.
"""

import multiprocessing
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from ltr.config import Config, ModelConfig
from ltr.data.dataset import Dataset
from ltr.data.splits import Splits
from ltr.errors import InputError, RunError, needing, suggestion
from ltr.experiments.trees import BASELINES, Part, library_of, serve
from ltr.feedback import Preferences
from ltr.metrics import Evaluator
from ltr.models.fitting import TrainingFeatures
from ltr.training.defaults import resolve
from ltr.training.training_set import trainable_lists


def check_baseline(name: str) -> None:
    """To fail before any work."""
    if name not in BASELINES:
        raise InputError(f"There is no baseline {name!r}. {suggestion(name, BASELINES)}")
    with needing("baselines"):
        if not find_spec(library_of(name)):
            raise ModuleNotFoundError(name=library_of(name))


def tree_features(config: Config, splits: Splits) -> Iterator[tuple[Dataset, np.ndarray, np.ndarray]]:
    """For train, valid and test: the lists, what the network's encoder gets as float32, and the categories.

    The categories are those that the network would embed, by number, with -1 for a rare or unseen one.
    """
    # Trees get the default model's features, whatever network the config lays out.
    model = ModelConfig(pretrained=config.model.pretrained)
    config = resolve(config.model_copy(update={"model": model}), splits.train)
    training = TrainingFeatures(config, trainable_lists(splits.train))
    featurizer = training.featurizer
    single = np.repeat(np.equal(featurizer.token_widths, 1), np.array(featurizer.token_widths, int))
    for data in splits.named().values():
        if data is splits.train:
            data, parts = training.data, [training.take(slice(None))]
        else:
            parts = [featurizer.features(encoded) for *_, encoded in featurizer.encoded(data)]
        dense, tokens, vectors, _ = (np.concatenate(each) for each in zip(*parts, strict=True))
        yield data, np.hstack([dense, vectors]), tokens[:, single].astype(np.int32) - 1


class TreeWorker:
    """A context whose one process starts at the first request, and serves all."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would inherit torch.
        self._ours, self._theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(self._theirs,), daemon=True)

    def __enter__(self) -> TreeWorker:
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
        self, name: str, config: Config, splits: Splits, evaluator: Evaluator, seed: int
    ) -> tuple[np.ndarray, float]:
        """The test part's scores, and the seconds of training and scoring."""
        if splits.valid is None or splits.test is None or isinstance(splits.train.feedback, Preferences):
            raise InputError("A tree baseline needs labels and a validation part. Give both, or drop it.")
        scores, picked, seconds = self._ask(name, config, splits, evaluator, seed, None)
        if config.train.refit and splits.whole:
            scores, _, more = self._ask(
                name, config, replace(splits, train=splits.whole()), evaluator, seed, picked
            )
            seconds += more
        return scores, seconds

    def _ask(
        self, name: str, config: Config, splits: Splits, evaluator: Evaluator, seed: int, picked: Any
    ) -> tuple[np.ndarray, Any, float]:
        started = time.perf_counter()
        features = tree_features(config, splits)
        directions = splits.train.table.schema.directions(config.model.monotone)
        parts = [
            Part(numbers, codes, _lists(data, evaluator), directions) for data, numbers, codes in features
        ]
        preparing = time.perf_counter() - started
        try:
            self._connection.send((name, parts, evaluator, seed, picked))
            del parts, features
            answer = self._connection.recv()
        except EOFError, ConnectionError:
            answer = "its process died, perhaps for lack of memory. Use fewer rows or features."
        if isinstance(answer, str):
            raise RunError(f"{name} failed: {answer}")
        return answer[0], answer[1], preparing + answer[2]


def _lists(data: Dataset, evaluator: Evaluator) -> Dataset:
    """Only what the metric and the weighting need, in a table that can be sent."""
    own = replace(data, table=replace(data.table, blocks={})).copy()
    docs = data.table.doc_ids(data.rows).take if evaluator.convention == "trec" else None
    return replace(own, table=replace(own.table, docs=docs, weights=data.weights.repeat(data.lengths)))
