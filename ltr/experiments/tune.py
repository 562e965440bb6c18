"""Search for the best settings on the validation lists. Test data is never opened."""

import json
import logging
import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import Trial, TrialState

from ltr.config import Config, dump_config
from ltr.config.loading import Settings, differences, flattened, with_absolute_paths
from ltr.config.unused import refuse_unused
from ltr.data.splits import Splits, fingerprint
from ltr.errors import InputError, RunError
from ltr.experiments.inputs import input_digests
from ltr.experiments.space import Range, Space, choices, in_effect, with_values
from ltr.files import write_bytes
from ltr.io.read import read_splits
from ltr.models.checkpoint import load_model
from ltr.training.defaults import resolve
from ltr.training.fit import Observer, fit, notices_once
from ltr.training.trainer import Record, Trainer

log = logging.getLogger(__name__)
_DONE = (TrialState.COMPLETE, TrialState.PRUNED)


@dataclass(frozen=True)
class Tuned:
    config_file: Path
    metric: str
    best: float
    untuned: float | None
    settings: Settings
    trials: int
    pruned: int


@notices_once()
def tune(config: Config, space: Space, trials: int | None, seconds: float | None, folder: Path) -> Tuned:
    """`trials` counts those of earlier calls too. The first trial is the config as it stands."""
    refuse_unused(config, is_run=False)
    deadline = time.monotonic() + (seconds or math.inf)
    start = load_model(config.train.init) if config.train.init else None
    splits = read_splits(config.with_data(test=[]), start.spec.schema if start else None)
    if splits.valid is None:
        raise InputError("Tuning needs validation lists. Pass --valid FILE, or raise data.valid_fraction.")
    config = with_absolute_paths(config)
    base = resolve(config, splits.train, start.spec.architecture if start else None)
    if any(key in ("loss", "loss.name") for key in space):  # Another loss would not take this one's options.
        base = base.model_copy(update={"loss": config.loss})
    identity = [base.model_dump(mode="json"), repr(space), fingerprint(splits.named().values())]
    configs = [base, *(with_values(base, setting) for setting in choices(space))]
    identity += sorted({digest for each in configs for digest in input_digests(each)})
    study = _open_study(folder, json.dumps(identity))
    best_file = folder / "best.yaml"

    while len(done := study.get_trials(False, _DONE)) < (trials or math.inf):
        if done and time.monotonic() > deadline:
            break
        # Seeded by the count, so that a resumed search continues as the unbroken one would.
        seed = (config.train.seed + len(done)) % 2**32
        study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=6)
        if not done:  # The sampler models jointly only the parameters that every trial has.
            study.enqueue_trial(_parameters_of(base, space))
        trial = study.ask()
        values = {key: _suggest(trial, key, options) for key, options in space.items()}
        values = in_effect(base, values) if done else {}
        trial.set_user_attr("settings", values)
        result = _run_trial(with_values(base, values), splits, _Pruner(trial, deadline if done else math.inf))
        if result is None and time.monotonic() > deadline:
            study.tell(trial, state=TrialState.FAIL)  # Cut short, so it says nothing of its settings.
            break
        study.tell(trial, result, TrialState.PRUNED if result is None else TrialState.COMPLETE)
        shown = "pruned" if result is None else f"{base.metrics[0]} {result:.4f}"
        log.info(f"trial {len(done) + 1:>3}  {shown}")
        if result is not None and study.best_trial.number == trial.number:
            write_bytes(best_file, dump_config(with_values(base, values)).encode())

    done = study.get_trials(False, _DONE)
    pruned = sum(trial.state == TrialState.PRUNED for trial in done)
    if pruned == len(done):
        raise RunError("No trial finished. Narrow the space, or lower train.lr.")
    best = with_values(base, settings := study.best_trial.user_attrs["settings"])
    write_bytes(best_file, dump_config(best).encode())
    typed = flattened(best.model_dump(mode="json"))
    settings = {key: typed.get(key, value) for key, value in settings.items()}
    untuned = done[0].value if done[0].state == TrialState.COMPLETE else None
    return Tuned(best_file, base.metrics[0], study.best_value, untuned, settings, len(done), pruned)


def _open_study(folder: Path, identity: str) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    journal = str(folder / "trials.log")
    storage = JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal, grace_period=3)))
    pruner = optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=3)
    study = optuna.create_study(
        storage=storage, pruner=pruner, study_name="ltr", direction="maximize", load_if_exists=True
    )
    if study.user_attrs.get("identity", identity) != identity:
        raise InputError(f"{folder}: the config, space, data or ltr has changed. Start a new search.")
    study.set_user_attr("identity", identity)
    return study


def _parameters_of(config: Config, space: Space) -> dict[str, Any]:
    """The nearest point of the space. A choice that the config does not match is left to the sampler."""
    own, parameters = flattened(config.model_dump(mode="json")), dict[str, Any]()
    for key, options in space.items():
        if isinstance(options, list):
            matches = [
                index
                for index, each in enumerate(options)
                if not differences(config, with_values(config, {key: each}))
            ]
            parameters |= {key: matches[0]} if matches else {}
        elif isinstance(value := own.get(key), int | float):
            parameters[key] = min(max(value, options.low), options.high)
    return parameters


def _suggest(trial: Trial, key: str, options: Range | list[Any]) -> Any:
    if isinstance(options, list):
        return options[trial.suggest_categorical(key, range(len(options)))]
    if isinstance(options.low, int) and isinstance(options.high, int):
        return trial.suggest_int(key, options.low, options.high, log=options.log)
    return float(f"{trial.suggest_float(key, options.low, options.high, log=options.log):.3g}")


@dataclass
class _Pruner(Observer):
    trial: Trial
    deadline: float

    def on_epoch(self, trainer: Trainer, record: Record) -> None:
        self.trial.report(record[trainer.config.metrics[0]], record["epoch"])
        if not trainer.finished and (self.trial.should_prune() or time.monotonic() > self.deadline):
            raise optuna.TrialPruned


def _run_trial(config: Config, splits: Splits, pruner: _Pruner) -> float | None:
    """The best validation result, or None if the trial fell behind, diverged or ran out of time."""
    try:
        fitted = fit(config.with_train(refit=False), splits, [pruner])
    except optuna.TrialPruned:
        return None
    except RunError as error:
        log.warning(str(error))
        return None
    return float(fitted.history[fitted.best_epoch - 1][config.metrics[0]])
