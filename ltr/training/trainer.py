"""The one training loop."""

import copy
import logging
import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ltr.config import Config
from ltr.data.batching import Batch
from ltr.data.dataset import Dataset
from ltr.errors import RunError, some
from ltr.metrics import Evaluation, evaluate
from ltr.models.randomness import Perturbation
from ltr.models.scorer import Scorer
from ltr.progress import progress
from ltr.training.devices import pick_device, pick_dtype
from ltr.training.objective import Objective, Terms
from ltr.training.optimizer import Optimizer
from ltr.training.training_set import TrainingSet

log = logging.getLogger(__name__)
Record = dict[str, Any]


class Trainer:
    """Iterate over `epochs()`, then take `best`.

    Each epoch's draws follow from the seed and its number alone, so `state` needs no random state.
    """

    def __init__(self, config: Config, train: Dataset, valid: Dataset | None) -> None:
        self.config, self.valid = config, valid
        device = pick_device(config.train.device)
        dtype = pick_dtype(config.train.precision, device)
        with self._seeded(0):
            self.scorer = Scorer.untrained(config, train).to(device)
            self.perturbation = Perturbation(config.model.noise, config.model.dropout, dtype, device)
            self.objective = Objective(config.loss, self.scorer.network.hidden_width).to(device)
        self.averaged, self.best = copy.deepcopy(self.scorer), copy.deepcopy(self.scorer)
        self.lists = TrainingSet(train, self.scorer, config.sampling, dtype)
        self.lists_a_step = config.train.batch_size * config.train.accumulate
        self.steps_an_epoch = math.ceil(len(self.lists.data) / self.lists_a_step)
        parameters = [*self.scorer.parameters(), *self.objective.parameters()]
        self.optimizer = Optimizer(parameters, config.train, self.steps_an_epoch)
        torch.nn.utils.vector_to_parameters(self.optimizer.average, self.averaged.parameters())
        self.history: list[Record] = []

    def epochs(self) -> Iterator[Record]:
        while not self.finished:
            started = time.perf_counter()
            epoch = len(self.history) + 1
            with self._seeded(epoch) as random:
                record = {"epoch": epoch} | self.train_epoch(epoch, random)
            record |= self._validate(epoch)
            self.history.append(record | {"seconds": round(time.perf_counter() - started, 4)})
            if self.best_epoch == epoch:
                self.best.load_state_dict(self.averaged.state_dict())
            yield self.history[-1]

    def train_epoch(self, epoch: int, random: np.random.Generator) -> Record:
        drawn = self.lists.draw(random)
        order = random.permutation(len(self.lists.data))
        steps = range((epoch - 1) * self.steps_an_epoch, epoch * self.steps_an_epoch)
        passes: list[tuple[int, np.ndarray, Tensor]] = []
        totals, norms = torch.zeros(3, device=self.scorer.device), []
        with progress(f"Epoch {epoch}", len(steps), "step") as advance:
            for step, start in zip(steps, range(0, len(order), self.lists_a_step), strict=True):
                for batch in drawn.batches(
                    order[start : start + self.lists_a_step], self.config.train.batch_size
                ):
                    terms = self._forward_and_backward(batch, step)
                    totals += torch.stack([terms.loss.detach(), terms.top_one_kl, terms.supcon])
                    passes.append((step, batch.lists, terms.by_list))
                norms.append(self.optimizer.step(step))
                advance(1)

        # Values are read only now, so that no step waits for the device.
        loss, top_one_kl, supcon = (totals / len(steps)).tolist()
        grad_norm = torch.stack(norms).mean().item()
        if not math.isfinite(loss + grad_norm):
            raise self._first_fault(passes, dict(zip(steps, norms, strict=True)))
        record = {"step": steps.stop, "loss": loss, "lr": self.optimizer.rate(steps[-1])}
        record |= {"grad_norm": grad_norm, "top_one_kl": top_one_kl}
        if self.objective.contrast:
            record["supcon"] = supcon
            if not supcon:
                log.warning(f"In epoch {epoch} no SupCon anchor had a partner. Raise loss.supcon.tolerance.")
        return record

    def _forward_and_backward(self, batch: Batch, step: int) -> Terms:
        with self._anomalies_named(batch, step):
            scores, hidden = self.scorer.network(self.lists.inputs(batch.rows), self.perturbation)
            terms: Terms = self.objective(scores, hidden, batch)
            terms.loss.backward()
        return terms

    def _validate(self, epoch: int) -> Record:
        if not self.optimizer.average.isfinite().all():
            raise RunError(f"The weights are not finite after epoch {epoch}. {_REMEDY}")
        if self.valid is None:
            return {}
        scores = self.averaged.score(self.valid)
        if not np.isfinite(scores).all():
            raise RunError(f"Validation scores are not finite after epoch {epoch}. {_REMEDY}")
        collapsed = _is_constant(scores, self.valid)
        if collapsed and not (self.history and self.history[-1]["collapsed"]):
            log.warning(
                f"Collapse in epoch {epoch}: the scores are constant within every list. "
                "Lower train.lr, and check that the features vary within lists."
            )
        return measure(self.averaged, self.valid, scores).means | {"collapsed": collapsed}

    @property
    def best_epoch(self) -> int:
        """The first with the best result. Without validation, the last."""
        if self.valid is None or not self.history:
            return len(self.history)
        return int(np.argmax([record[self.config.metrics[0]] for record in self.history])) + 1

    @property
    def finished(self) -> bool:
        done, patience = len(self.history), self.config.train.patience
        return done >= self.config.train.epochs or (
            patience is not None and done - self.best_epoch >= patience
        )

    def state(self) -> dict[str, Tensor]:
        """With `history`, all that training changes. Copy into these tensors to resume."""
        parts = {
            "optimizer": self.optimizer.state,
            "objective": dict(self.objective.named_buffers()),
            "best": self.best.state_dict(),
        }
        return {
            f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()
        }

    @contextmanager
    def _seeded(self, epoch: int) -> Iterator[np.random.Generator]:
        """All draws are made on the host, and leave the caller's random state as it was."""
        random = np.random.default_rng([self.config.train.seed, epoch])
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(int(random.integers(2**63)))
            yield random

    @contextmanager
    def _anomalies_named(self, batch: Batch, step: int) -> Iterator[None]:
        if not self.config.train.detect_anomaly:
            yield
            return
        try:
            with torch.autograd.set_detect_anomaly(True), warnings.catch_warnings(record=True):
                yield
        except RuntimeError as error:
            raise self._fault(step, batch.lists, str(error)) from None

    def _first_fault(
        self, passes: list[tuple[int, np.ndarray, Tensor]], norms: dict[int, Tensor]
    ) -> RunError:
        hint = "train.detect_anomaly=true names the operation."
        for step, lists, losses in passes:
            if (bad := ~losses.isfinite().cpu().numpy()).any():
                return self._fault(step, lists[bad], f"The loss is not finite; {hint}")
            if not norms[step].isfinite():
                return self._fault(step, lists, f"The gradient is not finite; {hint}")
        return self._fault(step, lists, f"The loss overflowed; {hint}")

    def _fault(self, step: int, lists: np.ndarray, cause: str) -> RunError:
        queries = some(self.lists.data.queries[lists])
        return RunError(
            f"Training stopped at step {step + 1} (epoch {len(self.history) + 1}), on queries {queries}. "
            f"{cause} {_REMEDY}"
        )


_REMEDY = "Lower train.lr, or raise train.warmup_steps."


def measure(scorer: Scorer, data: Dataset, scores: np.ndarray | None = None) -> Evaluation:
    """The model's own metrics on `data`."""
    scores = scorer.score(data) if scores is None else scores
    config = scorer.config
    return evaluate(data, scores, config.metrics, config.convention, top_label=scorer.facts.top_label)


def _is_constant(scores: np.ndarray, data: Dataset) -> bool:
    spread = np.maximum.reduceat(scores, data.offsets[:-1]) - np.minimum.reduceat(scores, data.offsets[:-1])
    return bool(spread.max() <= 1e-6 * np.abs(scores).max())
