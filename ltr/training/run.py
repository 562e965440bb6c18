"""A whole run: read, train, keep every epoch's state on disk, and measure the best model."""

import logging
import zlib
from dataclasses import dataclass

import numpy as np

from ltr.config import Config
from ltr.config.loading import with_absolute_paths
from ltr.data.splits import Splits, read_splits
from ltr.errors import InputError, RunError
from ltr.metrics import Evaluation
from ltr.models.checkpoint import load_tensors, save_model, save_tensors
from ltr.training.devices import pick_device
from ltr.training.folder import RunFolder
from ltr.training.trainer import Record, Trainer, measure

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    folder: RunFolder
    epochs: int
    best_epoch: int
    results: dict[str, Evaluation]  # Of "valid" and "test", where they exist.


def run(config: Config, folder: RunFolder | None = None, resume: bool = False) -> RunResult:
    pick_device(config.train.device)
    splits = read_splits(config.data)
    _describe(splits)
    config = with_absolute_paths(config)
    trainer = Trainer(config, splits.train, splits.valid)
    folder = folder or RunFolder.new()
    folder.check_free(resume)
    folder.start(config)
    log.info(f"Writing to {folder.path}")

    fingerprint = _fingerprint(splits)
    if folder.state_file.exists():
        _restore(trainer, folder, fingerprint)
    try:
        for record in trainer.epochs():
            # The state goes first: the other files can be made again from it.
            save_tensors(
                folder.state_file,
                "resume",
                {"history": trainer.history, "data": fingerprint},
                trainer.state(),
            )
            if trainer.best_epoch == record["epoch"]:
                save_model(trainer.best, folder.model_file)
            folder.write_log(trainer.history)
            log.info(_epoch_line(record, trainer))
    except RunError as error:
        kept = f"The best model so far is {folder.model_file}." if folder.model_file.exists() else ""
        raise RunError(f"{error} {kept or 'No model was saved.'}") from None

    measured = {name: data for name, data in splits.named().items() if name != "train"}
    results = {name: measure(trainer.best, data) for name, data in measured.items()}
    return RunResult(folder, len(trainer.history), trainer.best_epoch, results)


def _restore(trainer: Trainer, folder: RunFolder, fingerprint: int) -> None:
    header, tensors = load_tensors(folder.state_file, "resume")
    if header["data"] != fingerprint:
        raise InputError(f"{folder.path}: the data has changed since this run began. Start a new run.")
    for name, tensor in trainer.state().items():
        tensor.copy_(tensors[name])
    trainer.history = header["history"]
    save_model(trainer.best, folder.model_file)
    folder.write_log(trainer.history)
    log.info(f"Resuming after epoch {len(trainer.history)}")


def _fingerprint(splits: Splits) -> int:
    checksum = 0
    for data in filter(None, (splits.train, splits.valid)):
        row_sums = data.source.features.view(np.uint32).sum(1, dtype=np.uint32)
        for column in (data.offsets, data.labels, row_sums[data.rows]):
            checksum = zlib.crc32(column.data, checksum)
    return checksum


def _describe(splits: Splits) -> None:
    for name, data in splits.named().items():
        log.info(
            f"{name}: {len(data):,} lists, {len(data.rows):,} rows, {data.source.features.shape[1]} features"
        )
        if name != "train" and data.source.keep is not None:
            log.warning(f"The {name} lists were shortened by `ltr sample`, which flatters their metrics.")
    if idle := int((~splits.train.teaches).sum()):
        log.info(f"{idle:,} training lists have one label throughout, teach nothing and are left out.")


def _epoch_line(record: Record, trainer: Trainer) -> str:
    line = "epoch {epoch:>3}  loss {loss:.4f}  kl {top_one_kl:.3f}  lr {lr:.1e}  grad {grad_norm:.2f}".format(
        **record
    )
    metric = trainer.config.metrics[0]
    if metric in record:
        line += f"  {metric} {record[metric]:.4f}" + " *" * (trainer.best_epoch == record["epoch"])
    return line
