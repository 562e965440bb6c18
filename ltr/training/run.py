"""A run: a fit whose every epoch is kept on disk, so that it can be resumed."""

import logging
from contextlib import suppress
from pathlib import Path

import torch

from ltr.config import Config
from ltr.data.splits import Splits, fingerprint
from ltr.distributed import ProcessGroup
from ltr.errors import InputError, RunError
from ltr.files import write_bytes
from ltr.io.read import read_splits
from ltr.models.checkpoint import has_same_data, load_model, load_tensors, save_model, save_tensors, schema_of
from ltr.models.scorer import Scorer
from ltr.training.devices import pick_device
from ltr.training.fit import Fitted, Observer, fit
from ltr.training.folder import RunFolder
from ltr.training.tracking import trackers
from ltr.training.trainer import Record, Trainer, best_epoch

log = logging.getLogger(__name__)


def run(
    config: Config, folder: RunFolder | None, resume: bool, group: ProcessGroup
) -> tuple[RunFolder, Fitted] | None:
    """Without a `folder`, a new one is made. Under `torchrun`, only rank 0 writes and returns a result."""
    stored = folder if resume and group.rank == 0 else None
    config = group.all_gather(stored.resuming(config) if stored else config)[0].allowing_own_parts()
    if (device := pick_device(config.train.device)).type == "cuda":
        torch.cuda.set_device(device)
    source = stored.model_file if stored and stored.model_file.exists() else config.train.init
    schema = group.all_gather(schema_of(source))[0]
    if group.rank:
        _ = fit(config, read_splits(config, schema, group)).results  # Every process scores its lists.
        return None
    checkpointer = Checkpointer(folder, resume)
    with trackers(config, lambda: checkpointer.started.path) as tracking:
        try:
            fitted = fit(config, read_splits(config, schema, group), [checkpointer, *tracking])
        except RunError as error:
            raise checkpointer.failed(error) from None
        if fitted.model is not fitted.selected:
            _save(fitted.selected, fitted.history, checkpointer.started.selected_file)
            save_model(fitted.model, checkpointer.started.model_file)
        results = fitted.results
        for tracker in tracking:
            tracker.on_results(results)
    return checkpointer.started, fitted


def _save(model: Scorer, history: list[Record], path: Path) -> None:
    """With the log up to its epoch, less the times, so that the same seed gives the same file."""
    model.history = [
        {key: each[key] for key in each if key != "seconds"} for each in history[: best_epoch(history)]
    ]
    save_model(model, path)


class Checkpointer(Observer):
    def __init__(self, folder: RunFolder | None, resume: bool) -> None:
        self.folder, self.resume = folder, resume
        self._current: RunFolder | None = None  # The run's folder or its refit's, once training has begun.

    @property
    def started(self) -> RunFolder:
        assert self.folder is not None
        return self.folder

    def stored_model(self, refit: bool) -> Scorer | None:
        if not (self.resume and self.folder):
            return None
        folder = self.folder.refit if refit else self.folder
        files = [file for file in (folder.selected_file, folder.model_file) if file.exists()]
        return load_model(files[0]) if files and folder.state_file.exists() else None

    def on_start(self, trainer: Trainer, splits: Splits) -> None:
        for name, data in splits.named().items():
            features = len(data.table.schema.columns)
            log.info(f"{name}: {len(data):,} lists, {len(data.rows):,} rows, {features} features")
            if name != "train" and data.table.keep is not None:
                log.warning(f"The {name} lists were shortened by `ltr sample`, which inflates their metrics.")
        if skipped := int((~splits.train.has_distinct_labels).sum()):
            log.info(f"Training lists with only one label value are left out: {skipped:,}")
        limit = None if trainer.config.data.preferences else trainer.config.sampling.max_docs
        if limit and (long := int((splits.train.lengths > int(limit)).sum())):
            log.info(f"Training lists over sampling.max_docs are sampled to {limit:,} rows: {long:,}")
        self.folder = self.folder or RunFolder.new()
        self.folder.check_free(self.resume)
        self.folder.start(trainer.config)
        log.info(f"Writing to {self.folder.path}")
        self._fingerprint = fingerprint([splits.train, splits.valid])
        self._restore(trainer, self.folder, splits)

    def on_refit(self, trainer: Trainer) -> None:
        self._restore(trainer, self.started.refit, None)

    def on_epoch(self, trainer: Trainer, record: Record) -> None:
        assert self._current is not None
        # The state goes first: the other files can be made again from it.
        header = {"history": trainer.history, "data": self._fingerprint}
        save_tensors(self._current.state_file, "resume", header, trainer.state())
        if record["best"]:
            _save(trainer.best, trainer.history, self._current.model_file)
        self._current.write_log(trainer.history)
        log.info(_epoch_line(record, trainer.config.metrics[0]))

    def failed(self, error: RunError) -> RunError:
        if not (folder := self._current):
            return error
        with suppress(RunError):  # The failure may be a full disk.
            write_bytes(folder.failure_file, f"{error}\n".encode())
        kept = f"The best model so far is {folder.model_file}." if folder.model_file.exists() else ""
        return RunError(f"{error} {kept or 'No model was saved.'}")

    def _restore(self, trainer: Trainer, folder: RunFolder, splits: Splits | None) -> None:
        if folder.state_file.exists():
            (header, saved), state = load_tensors(folder.state_file, "resume"), trainer.state()
            fits = all(name in saved and saved[name].numel() == state[name].numel() for name in state)
            if not fits or (splits and not has_same_data(header, splits, trainer.config.data)):
                raise InputError(f"{folder.path}: the data has changed since this run began. Start anew.")
            for name, tensor in state.items():
                tensor.copy_(saved[name].view_as(tensor))
            trainer.history = header["history"]
            _save(trainer.best, trainer.history, folder.model_file)
            folder.write_log(trainer.history)
            log.info(f"Resuming after epoch {len(trainer.history)}")
        self._current = folder


def _epoch_line(record: Record, metric: str) -> str:
    shown = {"loss": "loss {:.4f}", "top_one_kl": "kl {:.3f}", "lr": "lr {:.1e}", "grad_norm": "grad {:.2f}"}
    shown[metric] = metric + (" {:.4f} *" if record["best"] else " {:.4f}")
    cells = [form.format(record[key]) for key, form in shown.items() if key in record]
    return "  ".join([f"epoch {record['epoch']:>3}", *cells])
