"""A run's folder, opened as far as its files and its data allow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ltr import own
from ltr.config import Config, load_config
from ltr.data.dataset import Dataset
from ltr.data.splits import Splits
from ltr.errors import InputError
from ltr.files import read_text
from ltr.io.read import read_splits
from ltr.metrics import Evaluation, Evaluator
from ltr.models.checkpoint import has_same_data, load_model, load_tensors
from ltr.models.scorer import Scorer
from ltr.report.floors import SingleFeature, lists_to_screen, single_features
from ltr.training.folder import RunFolder
from ltr.training.trainer import Record, best_epoch, seeded


@dataclass
class Run:
    name: str
    config: Config
    history: list[Record]
    failure: str | None
    model: Scorer | None = None  # The one that validation picked.
    shipped: Scorer | None = None  # After a refit, another.
    splits: Splits | None = None
    left_out: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, name: str, path: Path, overrides: Sequence[str]) -> Run:
        folder = RunFolder(path.parent if path.is_file() else path)
        if not folder.config_file.exists():
            raise InputError(f"{path}: it has no config.yaml. Name a folder that `ltr train` wrote.")
        config = load_config(folder.config_file, overrides)
        history = folder.read_log() if folder.log_file.exists() else []
        failure = read_text(folder.failure_file).strip() if folder.failure_file.exists() else None
        run = cls(name, config, history, failure)
        try:
            run._open_model_and_data(folder)
        except InputError as error:
            run.left_out.append(f"Everything that needs the model and its data is left out. {error}")
        return run

    def _open_model_and_data(self, folder: RunFolder) -> None:
        if not folder.model_file.exists():
            raise InputError("No model has been saved.")
        self.shipped = load_model(folder.model_file)
        self.model = load_model(folder.selected_file) if folder.selected_file.exists() else self.shipped
        for name in filter(own.is_own, self.config.metrics):
            own.imported(name, "metrics")
        files = self.config.data
        if gone := [path for path in (*files.train, *files.valid, *files.test) if not path.exists()]:
            raise InputError(f"{gone[0]} has moved. Name its new place, as in --set data.train=FILE.")
        splits = read_splits(self.config, self.model.spec.schema)
        state_file = folder.state_file
        if state_file.exists() and not has_same_data(load_tensors(state_file, "resume")[0], splits, files):
            raise InputError("The data has changed since the run.")
        self.splits = splits
        if splits.valid is None:
            self.left_out.append("The run had no validation lists, so what is drawn from them is left out.")

    @property
    def metric(self) -> str:
        return self.config.metrics[0]

    @property
    def best_epoch(self) -> int:
        return best_epoch(self.history)

    @property
    def finished(self) -> bool:
        return self.config.is_over(self.history)

    def curve(self, key: str) -> np.ndarray:
        """A logged value over the epochs. Empty if it was not logged."""
        return np.array([record[key] for record in self.history if key in record], np.float64)

    @cached_property
    def held_out(self) -> dict[str, Dataset]:
        """Test first, since it is the fairer."""
        named = self.splits.named() if self.splits else {}
        return {part: named[part] for part in ("test", "valid") if part in named}

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        models = {"valid": self.model, "test": self.shipped}
        return {part: model.score(data) for part, data in self.held_out.items() if (model := models[part])}

    @cached_property
    def results(self) -> dict[str, Evaluation]:
        return {part: self.measure(part, scores) for part, scores in self.scores.items()}

    def evaluator(self, part: str) -> Evaluator:
        model = self.shipped if part == "test" else self.model
        assert model is not None
        return model.evaluator

    def measure(self, part: str, scores: np.ndarray) -> Evaluation:
        return self.evaluator(part)(self.held_out[part], scores)

    @cached_property
    def best_feature(self) -> SingleFeature | None:
        """Chosen on training lists."""
        if not (self.splits and self.model):
            return None
        return next(iter(single_features(lists_to_screen(self.splits.train), self.model.evaluator)), None)

    def untrained(self) -> Scorer:
        """The random weights that this seed gives, behind the fitted transform."""
        assert self.model is not None
        with seeded(self.config.train.seed, 0):
            scorer = Scorer(self.model.spec, {})
        scorer.encoder.transform = self.model.encoder.transform
        return scorer
