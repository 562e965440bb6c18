"""Train configs and baselines over the same folds and seeds."""

import json
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import numpy as np
from safetensors.numpy import load_file, save

from ltr import __version__
from ltr.config import Config
from ltr.config.unused import refuse_unused
from ltr.data.dataset import Dataset
from ltr.data.splits import Splits, fingerprint
from ltr.errors import InputError
from ltr.experiments.baselines import TreeWorker, check_baseline
from ltr.experiments.folds import read_folds
from ltr.experiments.inputs import input_digests, pretrained_digests
from ltr.experiments.judge import best_informed, has_labels_of, shared_evaluator
from ltr.experiments.standings import Standing, Training, pooled, standings
from ltr.experiments.trees import library_of
from ltr.files import write_bytes
from ltr.metrics import Evaluator
from ltr.models.build import evaluator_for
from ltr.models.checkpoint import schema_of
from ltr.training.fit import fit, notices_once

log = logging.getLogger(__name__)
Outcome = dict[str, np.ndarray]  # The test part's "scores", "seconds" and any learned "curve".


@dataclass
class _Fold:
    number: int
    test: Dataset
    evaluator: Evaluator
    outcomes: list[list[Outcome]] = field(default_factory=list)  # By ranker and seed.

    def add(self, name: str, outcomes: list[Outcome]) -> None:
        self.outcomes.append(outcomes)
        result = "done"
        if self.test.feedback.biased_positions is None:  # Otherwise the curve that judges is not yet known.
            mean = fmean(self.evaluator.mean(self.test, each["scores"]) for each in outcomes)
            result = f"{self.evaluator.metrics[0]} {mean:.4f}"
        log.info(f"fold {self.number}  {result}  {name}")


def compare(
    configs: Mapping[str, Config], baselines: Sequence[str], folds: int, seeds: int, folder: Path
) -> list[Standing]:
    """The first config's labels, metrics and convention judge all. Baselines read its data."""
    first, baselines = next(iter(configs.values())), list(dict.fromkeys(baselines))
    for name in baselines:
        check_baseline(name)
    for config in configs.values():
        refuse_unused(config, is_run=False)
    recipes = {name: _recipe(config) for name, config in configs.items()}
    sources = {_data_key(config): config for config in configs.values()}
    readers = [read_folds(config, folds, schema_of(config.train.init)) for config in sources.values()]
    done: list[_Fold] = []

    def stored(
        recipe: object, start: int, key: str, train: Callable[[Splits, int], Outcome]
    ) -> list[Outcome]:
        """Each seed's is kept under all that it depends on, so a finished one is never trained again."""
        outcomes = []
        for seed in range(start, start + seeds):
            text = json.dumps([__version__, recipe, seed, checksums[key]], sort_keys=True)
            path = folder / f"{blake2b(text.encode(), digest_size=10).hexdigest()}.safetensors"
            if not path.exists():
                write_bytes(path, save(train(readings[key], seed)))
            outcomes.append(load_file(path))
        return outcomes

    with TreeWorker() as trees, notices_once():
        for number, each_reading in enumerate(zip(*readers, strict=False), 1):
            readings = dict(zip(sources, each_reading, strict=True))
            checksums = {key: fingerprint(splits.named().values()) for key, splits in readings.items()}
            tests = {name: _test(readings[_data_key(config)]) for name, config in configs.items()}
            judged = _test(each_reading[0])
            if odd := [name for name, test in tests.items() if not test.has_lists_of(judged)]:
                raise InputError(f"{odd[0]}: its test lists differ. Use the same files and split.")
            alike = [name for name, test in tests.items() if has_labels_of(test, judged)]
            judged = best_informed([tests[name] for name in alike])
            own = evaluator_for(first, each_reading[0].train)
            judges = {name: own.configured(configs[name]) for name in alike}
            # It outlives the fold, whose features should not.
            judged = replace(judged, table=replace(judged.table, blocks={}))
            done.append(fold := _Fold(number, judged, shared_evaluator(own, [*judges.values()])))

            learned = []
            for name, config in configs.items():
                outcomes = stored(recipes[name], config.train.seed, _data_key(config), partial(_fit, config))
                fold.add(name, outcomes)
                curves = [each["curve"].tolist() for each in outcomes if "curve" in each and name in alike]
                learned += [replace(fold.evaluator, curve=curve) for curve in curves]
            fold.evaluator = shared_evaluator(own, [fold.evaluator, *learned])
            for name in baselines:
                recipe = (
                    name,
                    version(library_of(name)),
                    asdict(fold.evaluator),
                    first.train.refit,
                    first.model.monotone,
                    pretrained_digests(first),
                )
                grow = partial(_grow, trees, name, first, fold.evaluator)
                fold.add(name, stored(recipe, first.train.seed, _data_key(first), grow))
    first_seeds = {name: config.train.seed for name, config in configs.items()}
    first_seeds |= {f"{name} (baseline)" if name in configs else name: first.train.seed for name in baselines}
    return _standings(first_seeds, done)


def _standings(first_seeds: dict[str, int], folds: list[_Fold]) -> list[Standing]:
    """`first_seeds` has one for each ranker."""
    trainings: list[list[Training]] = [[] for _ in first_seeds]
    for fold in folds:
        judge = shared_evaluator(fold.evaluator, [each.evaluator for each in folds])
        for own, start, outcomes in zip(trainings, first_seeds.values(), fold.outcomes, strict=True):
            own += [
                Training(fold.number, seed, float(each["seconds"][0]), judge(fold.test, each["scores"]))
                for seed, each in enumerate(outcomes, start)
            ]
    table = standings(list(first_seeds), list(map(pooled, trainings)))
    return [replace(row, trainings=own) for row, own in zip(table, trainings, strict=True)]


def _data_key(config: Config) -> str:
    """Configs with the same one share their data."""
    return f"{config.data.model_dump_json()} {config.train.init}"


def _recipe(config: Config) -> object:
    return config.model_dump(mode="json", exclude={"data": {"train", "valid", "test"}}), input_digests(config)


def _fit(config: Config, splits: Splits, seed: int) -> Outcome:
    started = time.perf_counter()
    model = fit(config.with_train(seed=seed), splits).model
    model.check(_test(splits))
    outcome = {"scores": model.score(_test(splits)), "seconds": np.array([time.perf_counter() - started])}
    return outcome | ({"curve": np.array(model.evaluator.curve)} if model.position_bias else {})


def _grow(
    trees: TreeWorker, name: str, config: Config, evaluator: Evaluator, splits: Splits, seed: int
) -> Outcome:
    scores, seconds = trees.scores(name, config, splits, evaluator, seed)
    return {"scores": scores, "seconds": np.array([seconds])}


def _test(splits: Splits) -> Dataset:
    assert splits.test is not None
    return splits.test
