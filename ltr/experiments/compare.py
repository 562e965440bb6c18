"""Train configs and baselines over the same folds and seeds."""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from ltr import __version__
from ltr.config import Config
from ltr.data.clicks import propensities
from ltr.data.dataset import Dataset
from ltr.data.splits import Splits, fingerprint
from ltr.errors import InputError
from ltr.experiments.baselines import Baseline, load_baseline
from ltr.experiments.folds import read_folds
from ltr.experiments.standings import Standing, pooled, standings
from ltr.files import write_bytes
from ltr.metrics import Evaluation, evaluate
from ltr.models.checkpoint import load_model
from ltr.training.trainer import Trainer

log = logging.getLogger(__name__)
Outcome = dict[str, np.ndarray]  # The test part's "scores", "seconds" and any learned "curve".


@dataclass(frozen=True)
class _Candidate:
    name: str
    config: Config
    baseline: Baseline | None = None

    @property
    def reading(self) -> str:
        """Candidates with the same one share their data."""
        return f"{self.config.data.model_dump_json()} {self.config.train.init}"

    def outcome(self, splits: Splits, seed: int, folder: Path, data_key: str) -> Outcome:
        """It is stored under all that it depends on, so a finished one is never trained again."""
        settings = self.config.model_dump(
            mode="json", exclude_unset=True, exclude={"data": {"train", "valid", "test"}}
        )
        what = (self.name, self.config.metrics[0], self.config.convention) if self.baseline else settings
        key = json.dumps([__version__, what, seed, data_key], sort_keys=True)
        path = folder / f"{blake2b(key.encode(), digest_size=10).hexdigest()}.safetensors"
        if not path.exists():
            started = time.perf_counter()
            outcome = self._train(splits, self.config.train.seed + seed)
            write_bytes(path, save(outcome | {"seconds": np.array([time.perf_counter() - started])}))
        return load_file(path)

    def _train(self, splits: Splits, seed: int) -> Outcome:
        if self.baseline:
            return {"scores": self.baseline(splits, self.config, seed)}
        config = self.config.model_copy(update={"train": self.config.train.model_copy(update={"seed": seed})})
        start = load_model(config.train.init) if config.train.init else None
        trainer = Trainer(config, splits.train, splits.valid, start)
        model = trainer.fit()
        if config.train.refit and splits.valid is not None:
            model = trainer.refitter(splits.train.joined(splits.valid), start).fit()
        assert splits.test is not None
        return {"scores": model.score(splits.test)} | (
            {"curve": model.examination.curve()} if model.examination else {}
        )


def compare(
    configs: Mapping[str, Config], baselines: Sequence[str], folds: int, seeds: int, folder: Path
) -> list[Standing]:
    """The first config's labels, metrics and convention judge all. Baselines read its data."""
    first = next(iter(configs.values()))
    candidates = [_Candidate(name, config) for name, config in configs.items()]
    candidates += [_Candidate(name, first, load_baseline(name)) for name in dict.fromkeys(baselines)]
    readers = {candidate.reading: _folds(candidate.config, folds) for candidate in candidates}
    results: list[list[list[Evaluation]]] = [[] for _ in candidates]
    seconds: list[list[float]] = [[] for _ in candidates]

    for fold, readings in enumerate(zip(*readers.values(), strict=False), 1):
        judged, curve = _test(readings[0]), None
        keys = [repr([fingerprint(data) for data in splits.named().values()]) for splits in readings]
        for place, candidate in enumerate(candidates):
            reading = list(readers).index(candidate.reading)
            _check_same_lists(candidate.name, _test(readings[reading]), judged)
            outcomes = [
                candidate.outcome(readings[reading], seed, folder, keys[reading]) for seed in range(seeds)
            ]
            curve = curve if place else outcomes[0].get("curve")  # One correction for all.
            seen = propensities(judged, curve, first.data.min_propensity)
            measured = [
                evaluate(judged, each["scores"], first.metrics, first.convention, propensities=seen)
                for each in outcomes
            ]
            results[place].append(measured)
            seconds[place] += [float(each["seconds"][0]) for each in outcomes]
            mean = pooled([measured]).means[first.metrics[0]]
            log.info(f"fold {fold}  {first.metrics[0]} {mean or 0:.4f}  {candidate.name}")
    names = [candidate.name for candidate in candidates]
    return standings(names, [pooled(each) for each in results], [float(np.mean(each)) for each in seconds])


def _folds(config: Config, count: int) -> Iterator[Splits]:
    return read_folds(
        config, count, load_model(config.train.init).facts.schema if config.train.init else None
    )


def _test(splits: Splits) -> Dataset:
    assert splits.test is not None
    return splits.test


def _check_same_lists(name: str, data: Dataset, judged: Dataset) -> None:
    if not data.has_lists_of(judged):
        raise InputError(
            f"{name}: its test lists are not those of the first config. Give all the same files and split."
        )
