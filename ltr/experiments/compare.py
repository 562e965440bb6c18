"""Train configs and baselines over the same folds and seeds."""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path
from statistics import fmean

import numpy as np
from safetensors.numpy import load_file, save

from ltr import __version__
from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.data.splits import Splits, fingerprint
from ltr.errors import InputError
from ltr.experiments.baselines import Baseline, load_baseline
from ltr.experiments.folds import read_folds
from ltr.experiments.standings import Standing, pooled, standings
from ltr.files import write_bytes
from ltr.metrics import Evaluation, Evaluator
from ltr.models.build import evaluator_for
from ltr.models.checkpoint import schema_of
from ltr.training.fit import fit

log = logging.getLogger(__name__)
Outcome = dict[str, np.ndarray]  # The test part's "scores", "seconds" and any learned "curve".


@dataclass
class _Candidate:
    name: str
    config: Config
    baseline: Baseline | None = None
    results: list[list[Evaluation]] = field(default_factory=list)  # By fold and seed.
    seconds: list[float] = field(default_factory=list)

    @property
    def data_key(self) -> str:
        """Candidates with the same one share their data."""
        return f"{self.config.data.model_dump_json()} {self.config.train.init}"

    def outcome(
        self, splits: Splits, checksum: int, seed: int, evaluator: Evaluator, folder: Path
    ) -> Outcome:
        """It is stored under all that it depends on, so a finished one is never trained again."""
        settings = self.config.model_dump(mode="json", exclude={"data": {"train", "valid", "test"}})
        what = (self.name, evaluator.metrics[0], evaluator.convention) if self.baseline else settings
        key = json.dumps([__version__, what, seed, checksum], sort_keys=True)
        path = folder / f"{blake2b(key.encode(), digest_size=10).hexdigest()}.safetensors"
        if not path.exists():
            started = time.perf_counter()
            outcome = self._train(splits, self.config.train.seed + seed, evaluator)
            write_bytes(path, save(outcome | {"seconds": np.array([time.perf_counter() - started])}))
        return load_file(path)

    def _train(self, splits: Splits, seed: int, evaluator: Evaluator) -> Outcome:
        if self.baseline:
            return {"scores": self.baseline(splits, evaluator, seed)}
        model = fit(self.config.with_train(seed=seed), splits).model
        curve = {"curve": np.array(model.evaluator.curve)} if model.position_bias else {}
        return {"scores": model.score(_test(splits))} | curve


def compare(
    configs: Mapping[str, Config], baselines: Sequence[str], folds: int, seeds: int, folder: Path
) -> list[Standing]:
    """The first config's labels, metrics and convention judge all. Baselines read its data."""
    first = next(iter(configs.values()))
    candidates = [_Candidate(name, config) for name, config in configs.items()]
    candidates += [_Candidate(name, first, load_baseline(name)) for name in dict.fromkeys(baselines)]
    readers = {
        each.data_key: read_folds(each.config, folds, schema_of(each.config.train.init))
        for each in candidates
    }
    for fold, readings in enumerate(zip(*readers.values(), strict=False), 1):
        checksums = [fingerprint(splits.named().values()) for splits in readings]
        judged, evaluator = _test(readings[0]), evaluator_for(first, readings[0].train)
        for candidate in candidates:
            index = list(readers).index(candidate.data_key)
            if not _test(readings[index]).has_lists_of(judged):
                raise InputError(
                    f"{candidate.name}: its test lists differ. Give all configs the same files and split."
                )
            outcomes = [
                candidate.outcome(readings[index], checksums[index], seed, evaluator, folder)
                for seed in range(seeds)
            ]
            if candidate is candidates[0] and "curve" in outcomes[0]:  # One correction for all.
                evaluator = replace(evaluator, curve=outcomes[0]["curve"].tolist())
            candidate.results.append([evaluator(judged, each["scores"]) for each in outcomes])
            candidate.seconds += [float(each["seconds"][0]) for each in outcomes]
            mean = pooled(candidate.results[-1:]).means[first.metrics[0]]
            log.info(f"fold {fold}  {first.metrics[0]} {mean or 0:.4f}  {candidate.name}")
    results, seconds = (
        [pooled(each.results) for each in candidates],
        [fmean(each.seconds) for each in candidates],
    )
    return standings([each.name for each in candidates], results, seconds)


def _test(splits: Splits) -> Dataset:
    assert splits.test is not None
    return splits.test
