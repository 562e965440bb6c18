"""A whole run: read, train, keep every epoch's state on disk, and measure the best model."""

import logging
from dataclasses import dataclass

import torch

from ltr.config import Config
from ltr.config.loading import with_absolute_paths
from ltr.data.splits import Splits, read_splits, read_whole
from ltr.errors import InputError, RunError
from ltr.metrics import Evaluation
from ltr.models.checkpoint import load_model, load_tensors, save_model, save_tensors
from ltr.models.scorer import Scorer
from ltr.training.devices import pick_device
from ltr.training.folder import RunFolder
from ltr.training.position_check import check_identified
from ltr.training.processes import Team, joined
from ltr.training.trainer import Record, Trainer
from ltr.training.validation import measure

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    folder: RunFolder
    model: Scorer
    epochs: int
    best_epoch: int
    results: dict[str, Evaluation]  # Of "valid" and "test", where they exist.


def run(config: Config, folder: RunFolder | None = None, resume: bool = False) -> RunResult | None:
    """Under `torchrun`, only the leading process writes, and the others return nothing."""
    with joined(pick_device(config.train.device)) as team:
        return _run(config, folder, resume, team)


def _run(config: Config, folder: RunFolder | None, resume: bool, team: Team) -> RunResult | None:
    start = load_model(config.train.init) if config.train.init else None
    splits = read_splits(config, start.facts.schema if start else None)
    _describe(splits)
    trainer = Trainer(with_absolute_paths(config), splits.train, splits.valid, start, team)
    if trainer.scorer.examination:
        check_identified(trainer.scorer, splits.train)
    fingerprint, valid, test = splits.fingerprint(), splits.valid, splits.test
    del splits  # The trainer has its own smaller copy of the features.

    if team.leads:
        folder = folder or RunFolder.new()
        folder.check_free(resume)
        folder.start(trainer.config)
        log.info(f"Writing to {folder.path}")
    else:
        folder = None
    refits = config.train.refit and valid is not None
    _train(trainer, folder, fingerprint)
    model = trainer.best
    if refits:
        log.info(f"Refitting on train and valid, up to epoch {trainer.best_epoch}")
        again = trainer.refitter(read_whole(config, model.facts.schema), start)
        _train(again, folder and folder.refit, fingerprint)
        if folder:
            save_model(model, folder.selected_file)
            save_model(model := again.best, folder.model_file)
    if folder is None:
        return None
    measured = {"valid": (trainer.best, valid), "test": (model, test)}
    results = {name: measure(scorer, data) for name, (scorer, data) in measured.items() if data is not None}
    return RunResult(folder, model, len(trainer.history), trainer.best_epoch, results)


def _train(trainer: Trainer, folder: RunFolder | None, fingerprint: int) -> None:
    _restore(trainer, folder, fingerprint)
    try:
        for record in trainer.epochs():
            if folder:
                # The state goes first: the other files can be made again from it.
                header = {"history": trainer.history, "data": fingerprint}
                save_tensors(folder.state_file, "resume", header, trainer.state())
                if record["best"]:
                    save_model(trainer.best, folder.model_file)
                folder.write_log(trainer.history)
                log.info(_epoch_line(record, trainer.config.metrics[0]))
    except RunError as error:
        if folder is None:
            raise
        folder.note_failure(str(error))
        kept = f"The best model so far is {folder.model_file}." if folder.model_file.exists() else ""
        raise RunError(f"{error} {kept or 'No model was saved.'}") from None


def _restore(trainer: Trainer, folder: RunFolder | None, fingerprint: int) -> None:
    if folder and folder.state_file.exists():
        header, tensors = load_tensors(folder.state_file, "resume")
        state = trainer.state()
        fits = all(name in tensors and tensors[name].shape == state[name].shape for name in state)
        if header["data"] != fingerprint or not fits:
            raise InputError(f"{folder.path}: the data has changed since this run began. Start a new run.")
        for name, tensor in state.items():
            tensor.copy_(tensors[name])
        trainer.history = header["history"]
        save_model(trainer.best, folder.model_file)
        folder.write_log(trainer.history)
        log.info(f"Resuming after epoch {len(trainer.history)}")
    trainer.history = trainer.team.everyones(trainer.history)[0]
    for tensor in trainer.state().values():
        trainer.team.follow(tensor.view(torch.uint8) if tensor.dtype == torch.bool else tensor)


def _describe(splits: Splits) -> None:
    for name, data in splits.named().items():
        schema = data.source.schema
        features = len(schema.features) + len(schema.categorical)
        log.info(f"{name}: {len(data):,} lists, {len(data.rows):,} rows, {features} features")
        if name != "train" and data.source.keep is not None:
            log.warning(f"The {name} lists were shortened by `ltr sample`, which flatters their metrics.")
    if idle := int((~splits.train.teaches).sum()):
        log.info(f"Training lists that hold no order, teach nothing and are left out: {idle:,}")


def _epoch_line(record: Record, metric: str) -> str:
    shown = {"loss": "loss {:.4f}", "top_one_kl": "kl {:.3f}", "lr": "lr {:.1e}", "grad_norm": "grad {:.2f}"}
    shown[metric] = metric + " {:.4f}" + " *" * record["best"]
    cells = [form.format(record[key]) for key, form in shown.items() if key in record]
    return "  ".join([f"epoch {record['epoch']:>3}", *cells])
