"""The one way to fit a model, under `train`, `compare`, `tune` and the Python API."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from ltr.columns.unseen import stable_columns
from ltr.config import Config, ModelConfig
from ltr.config.loading import with_absolute_paths
from ltr.config.unused import refuse_unused
from ltr.data.dataset import Dataset
from ltr.data.drift import warn_of_broken
from ltr.data.splits import Splits
from ltr.errors import InputError
from ltr.metrics import Evaluation
from ltr.models.checkpoint import load_model
from ltr.models.scorer import Scorer
from ltr.training.defaults import resolve
from ltr.training.position_check import check_identified
from ltr.training.trainer import Record, Trainer, best_epoch

log = logging.getLogger(__name__)
_NOTICES_OF_DATA = ("ltr.models.fitting", "ltr.models.pretrained.columns", "ltr.training.position_check")


class Observer:
    """Follows a fit. It may stop it by raising."""

    def stored_model(self, refit: bool) -> Scorer | None:
        """The model of the fit or of its refit, if that is being resumed."""
        return None

    def on_start(self, trainer: Trainer, splits: Splits) -> None:
        """Before the first epoch, when the trainer's state may still be restored."""

    def on_refit(self, trainer: Trainer) -> None:
        """Likewise for the second trainer of `train.refit`, whose epochs follow."""

    def on_epoch(self, trainer: Trainer, record: Record) -> None:
        """After each epoch and its validation."""


@dataclass(frozen=True)
class Fitted:
    model: Scorer
    selected: Scorer  # The one that validation picked. After a refit, `model` is another.
    history: list[Record]
    valid: Dataset | None
    test: Dataset | None
    valid_scores: np.ndarray | None  # Those of `selected`, if training has them.

    @property
    def best_epoch(self) -> int:
        return best_epoch(self.history)

    @cached_property
    def results(self) -> dict[str, Evaluation]:
        """Of "valid" and "test", where they exist."""
        results = {"valid": self.selected.evaluate(self.valid, self.valid_scores)} if self.valid else {}
        return results | ({"test": self.model.evaluate(self.test)} if self.test else {})


def fit(config: Config, splits: Splits, observers: Sequence[Observer] = ()) -> Fitted:
    """Train on `splits`, which must have the columns of `train.init`'s model if there is one."""
    refuse_unused(config.allowing_own_parts())
    valid, test = splits.valid, splits.test
    whole = splits.whole if config.train.refit else None
    if config.train.refit and valid and not whole:
        raise InputError("train.refit cannot join these train and valid lists. Pass them as one, or drop it.")
    start = load_model(config.train.init) if config.train.init else None
    config = resolve(with_absolute_paths(config), splits.train, start.spec.architecture if start else None)
    if start:
        warn_of_broken(start.spec.profiles, splits.train)
    stable = stable_columns(splits.train, valid) if valid else []

    def trainer_for(train: Dataset, valid: Dataset | None, refit: bool) -> Trainer:
        stored = next(filter(None, (each.stored_model(refit) for each in observers)), None)
        stored = train.group.all_gather(stored)[0]
        return Trainer(config, train, valid, stored or start, stored is not None, stable)

    def train(trainer: Trainer, last: float = math.inf) -> None:
        for record in trainer.epochs(last):
            for observer in observers:
                observer.on_epoch(trainer, record)

    trainer = trainer_for(splits.train, valid, refit=False)
    for observer in observers:
        observer.on_start(trainer, splits)
    check_identified(trainer.model, splits.train)
    del splits  # The trainer has its own smaller copy of the features.
    train(trainer)
    scores = trainer.validate.best_scores if trainer.validate else None
    fitted = Fitted(trainer.best, trainer.best, trainer.history, valid, test, scores)
    if not (whole and valid):
        return fitted

    log.info(f"Refitting on train and valid, up to epoch {best_epoch(trainer.history)}")
    # A resumed run's model may be older than some settings, whose defaults must not change its refit.
    config = config.model_copy(update={"model": ModelConfig(**asdict(trainer.model.spec.architecture))})
    refit = trainer_for(whole(), None, refit=True)
    for observer in observers:
        observer.on_refit(refit)
    train(refit, best_epoch(trainer.history))
    return replace(fitted, model=refit.best)


@contextmanager
def notices_once() -> Iterator[None]:
    """Around many fits on the same data, each of which would say the same of it."""
    said = set[tuple[str, int]]()

    def is_new(record: logging.LogRecord) -> bool:
        count = len(said)
        said.add((record.name, record.lineno))
        return len(said) > count

    loggers = list(map(logging.getLogger, _NOTICES_OF_DATA))
    for logger in loggers:
        logger.addFilter(is_new)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_new)
