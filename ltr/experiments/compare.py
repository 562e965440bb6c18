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

    def outcome(self, splits: Splits, checksum: int, seed: int, evaluator: Evaluator, out: Path) -> Outcome:
        """It is stored under all that it depends on, so a finished one is never trained again."""
        settings = self.config.model_dump(mode="json", exclude={"data": {"train", "valid", "test"}})
        recipe = (self.name, evaluator.metrics[0], evaluator.convention) if self.baseline else settings
        key = json.dumps([__version__, recipe, seed, checksum], sort_keys=True)
        path = out / f"{blake2b(key.encode(), digest_size=10).hexdigest()}.safetensors"
        if not path.exists():
            started = time.perf_counter()
            seed += self.config.train.seed
            if self.baseline:
                outcome = {"scores": self.baseline(splits, evaluator, seed)}
            else:
                model = fit(self.config.with_train(seed=seed), splits).model
                outcome = {"scores": model.score(_test(splits))}
                if model.position_bias:
                    outcome["curve"] = np.array(model.evaluator.curve)
            write_bytes(path, save(outcome | {"seconds": np.array([time.perf_counter() - started])}))
        return load_file(path)


def compare(
    configs: Mapping[str, Config], baselines: Sequence[str], folds: int, seeds: int, folder: Path
) -> list[Standing]:
    """The first config's labels, metrics and convention judge all. Baselines read its data."""
    first = next(iter(configs.values()))
    candidates = [_Candidate(name, config) for name, config in configs.items()]
    candidates += [_Candidate(name, first, load_baseline(name)) for name in dict.fromkeys(baselines)]
    sources = {each.data_key: each.config for each in candidates}
    readers = [read_folds(config, folds, schema_of(config.train.init)) for config in sources.values()]
    for fold, readings in enumerate(zip(*readers, strict=False), 1):
        checksums = [fingerprint(splits.named().values()) for splits in readings]
        judged, evaluator = _test(readings[0]), evaluator_for(first, readings[0].train)
        for candidate in candidates:
            index = list(sources).index(candidate.data_key)
            splits, checksum = readings[index], checksums[index]
            if not _test(splits).has_lists_of(judged):
                raise InputError(f"{candidate.name}: its test lists differ. Use the same files and split.")
            outcomes = [candidate.outcome(splits, checksum, seed, evaluator, folder) for seed in range(seeds)]
            if candidate is candidates[0] and "curve" in outcomes[0]:  # One correction for all.
                evaluator = replace(evaluator, curve=outcomes[0]["curve"].tolist())
            candidate.results.append([evaluator(judged, each["scores"]) for each in outcomes])
            candidate.seconds += [float(each["seconds"][0]) for each in outcomes]
            mean = pooled(candidate.results[-1:]).means[first.metrics[0]]
            log.info(f"fold {fold}  {first.metrics[0]} {mean or 0:.4f}  {candidate.name}")
    results = [pooled(each.results) for each in candidates]
    seconds = [fmean(each.seconds) for each in candidates]
    return standings([each.name for each in candidates], results, seconds)


def _test(splits: Splits) -> Dataset:
    assert splits.test is not None
    return splits.test
