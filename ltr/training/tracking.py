"""Send each epoch's record to TensorBoard or MLflow."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ltr.config import Config
from ltr.config.loading import flattened
from ltr.data.splits import Splits
from ltr.errors import InputError, needing
from ltr.files import read_text, write_bytes
from ltr.metrics import Evaluation
from ltr.training.fit import Observer
from ltr.training.trainer import Record, Trainer

log = logging.getLogger(__name__)
_MAX_PARAMETER = 6000  # MLflow's limit on a value's length.


class Tracker(Observer):
    """It imports its library when it is made, so that a missing one is refused before any work."""

    def __init__(self, folder: Callable[[], Path]) -> None:
        self.folder, self._prefix, self._epochs = folder, "", 0

    def open(self, trainer: Trainer) -> int:
        """Returns the last epoch that the store already has of this run."""
        raise NotImplementedError

    def log(self, values: dict[str, float], epoch: int) -> None:
        raise NotImplementedError

    def close(self, succeeded: bool) -> None:
        raise NotImplementedError

    def on_start(self, trainer: Trainer, splits: Splits) -> None:
        for record in trainer.history[self.open(trainer) :]:
            self.on_epoch(trainer, record)
        self._epochs = len(trainer.history)

    def on_refit(self, trainer: Trainer) -> None:
        self._prefix = "refit/"

    def on_epoch(self, trainer: Trainer, record: Record) -> None:
        values = {key: value for key, value in record.items() if key != "epoch" and value is not None}
        self.log({self._prefix + key: float(value) for key, value in values.items()}, record["epoch"])
        self._epochs = record["epoch"]

    def on_results(self, results: dict[str, Evaluation]) -> None:
        means = {f"{part}/{name}": mean for part in results for name, mean in results[part].means.items()}
        self.log({key: mean for key, mean in means.items() if mean is not None}, self._epochs)


class TensorBoard(Tracker):
    def __init__(self, folder: Callable[[], Path]) -> None:
        super().__init__(folder)
        with needing("tensorboard"):
            import tensorboard  # noqa: F401
        self._writer: Any = None

    def open(self, trainer: Trainer) -> int:
        from torch.utils.tensorboard import SummaryWriter

        # A resumed run replaces its earlier events, which may lack the last epoch.
        for earlier in (folder := self.folder() / "tensorboard").glob("events.out.tfevents.*"):
            earlier.unlink()
        self._writer = SummaryWriter(str(folder))
        return 0

    def log(self, values: dict[str, float], epoch: int) -> None:
        for key, value in values.items():
            self._writer.add_scalar(key, value, epoch)
        self._writer.flush()

    def close(self, succeeded: bool) -> None:
        if self._writer:
            self._writer.close()


class MLflow(Tracker):
    """The store and the experiment are those that MLflow's own settings name."""

    def __init__(self, folder: Callable[[], Path]) -> None:
        super().__init__(folder)
        with needing("mlflow"):
            import mlflow
        self._mlflow, self._is_open = mlflow, False

    def open(self, trainer: Trainer) -> int:
        mlflow, id_file = self._mlflow, self.folder() / "mlflow-run.txt"
        known = read_text(id_file).strip() if id_file.exists() else None
        try:
            self._run = mlflow.start_run(
                known, run_name=self.folder().name, nested=bool(mlflow.active_run())
            ).info.run_id
            self._is_open = True
            settings = flattened(trainer.config.model_dump(mode="json"))
            mlflow.log_params({_plain(key): str(value)[:_MAX_PARAMETER] for key, value in settings.items()})
        except mlflow.MlflowException as error:
            raise InputError(
                f"train.log_to: MLflow failed: {error.message} Check MLFLOW_TRACKING_URI."
            ) from None
        write_bytes(id_file, f"{self._run}\n".encode())
        return max(
            (each.step for each in mlflow.MlflowClient().get_metric_history(self._run, "loss")), default=0
        )

    def log(self, values: dict[str, float], epoch: int) -> None:
        try:
            self._mlflow.log_metrics(
                {_plain(key): value for key, value in values.items()}, epoch, run_id=self._run
            )
        except self._mlflow.MlflowException as error:
            # The run folder still has it, and the training goes on.
            log.warning(f"MLflow did not take epoch {epoch}: {error.message}")

    def close(self, succeeded: bool) -> None:
        if self._is_open:
            self._mlflow.end_run("FINISHED" if succeeded else "FAILED")


def _plain(name: str) -> str:
    """MLflow's names take few signs.

    >>> _plain("test/map(rel=2)@10")
    'test/map_rel_2_at_10'
    """
    return re.sub(r"[^\w./ -]+", "_", re.sub(r"\)?@", "_at_", name)).rstrip("_")


@contextmanager
def trackers(config: Config, folder: Callable[[], Path]) -> Iterator[list[Tracker]]:
    """Those of `train.log_to`. `folder` gives the run's, and is called once training starts."""
    folder, kinds, succeeded = cache(folder), {"tensorboard": TensorBoard, "mlflow": MLflow}, False
    made = [kinds[name](folder) for name in dict.fromkeys(config.train.log_to)]
    try:
        yield made
        succeeded = True
    finally:
        for tracker in made:
            tracker.close(succeeded)
