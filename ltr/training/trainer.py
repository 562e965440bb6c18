"""The one training loop."""

import copy
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ltr.config import Config
from ltr.data.batching import Batch
from ltr.data.dataset import Dataset
from ltr.errors import InputError, RunError
from ltr.models.randomness import Perturbation
from ltr.models.scorer import Scorer
from ltr.progress import progress
from ltr.training.defaults import with_defaults
from ltr.training.devices import pick_device, pick_dtype
from ltr.training.faults import REMEDY, Pass, anomalies_named, first_fault
from ltr.training.objective import Objective, Terms, best_constant, click_loss
from ltr.training.optimizer import Optimizer
from ltr.training.processes import ALONE, Team
from ltr.training.training_set import TrainingSet
from ltr.training.validation import is_collapsed, measure, mute_memorised, score_together

log = logging.getLogger(__name__)
Record = dict[str, Any]


class Trainer:
    """Iterate over `epochs()`, then take `best`. `start` is an earlier model to begin from.

    Each epoch's draws follow from the seed and its number alone, so `state` needs no random state.
    """

    def __init__(
        self,
        config: Config,
        train: Dataset,
        valid: Dataset | None,
        start: Scorer | None = None,
        team: Team = ALONE,
    ) -> None:
        self.config = config = with_defaults(config, train, start.config.model if start else None)
        self.valid, self.team, self.last_epoch = valid, team, config.train.epochs
        device = pick_device(config.train.device)
        dtype = pick_dtype(config.train.precision, device)
        with seeded(config.train.seed, 0):
            self.scorer = Scorer.untrained(config, train, start).to(device)
            network, top_label = self.scorer.network, self.scorer.facts.top_label
            self.objective = Objective(config.loss, network.hidden_width, top_label).to(device)
            self.perturbation = Perturbation(config.model.noise, config.model.dropout, dtype, device)
        if not (start or config.data.preferences):
            network.offset.fill_(best_constant(config.loss, train.labels, top_label))
        self.averaged, self.best = copy.deepcopy(self.scorer), copy.deepcopy(self.scorer)
        self.averaged.network.embeddings.muted = network.embeddings.muted
        self.lists = TrainingSet(train, self.scorer, config, dtype)
        self.lists_a_step = config.train.batch_size * config.train.accumulate
        self.steps_an_epoch = math.ceil(len(self.lists.data) / self.lists_a_step)
        parameters = [*self.scorer.parameters(), *self.objective.parameters()]
        self.optimizer = Optimizer(parameters, config.train, self.steps_an_epoch)
        torch.nn.utils.vector_to_parameters(self.optimizer.average, self.averaged.parameters())
        self.history: list[Record] = []
        self._best_scores: np.ndarray | None = None

    def epochs(self) -> Iterator[Record]:
        while not self.finished:
            started = time.perf_counter()
            epoch = len(self.history) + 1
            with seeded(self.config.train.seed, epoch, self.team.rank) as random:
                record = {"epoch": epoch} | self.train_epoch(epoch, random)
            record |= self._validate(epoch)
            self.history.append(record | {"seconds": round(time.perf_counter() - started, 4)})
            if record["best"]:
                self.best.load_state_dict(self.averaged.state_dict())
            yield self.history[-1]

    def fit(self) -> Scorer:
        for _ in self.epochs():
            pass
        return self.best

    def train_epoch(self, epoch: int, random: np.random.Generator) -> Record:
        drawn, order = self.lists.draw(random), random.permutation(len(self.lists.data))
        steps = range((epoch - 1) * self.steps_an_epoch, epoch * self.steps_an_epoch)
        own_part = slice(self.team.rank, None, self.team.size)
        own_batch = math.ceil(self.config.train.batch_size / self.team.size)
        totals, passes, norms = torch.zeros(3, device=self.scorer.device), [], {}
        with progress(f"Epoch {epoch}", len(steps), "step") as advance:
            for step, start in zip(steps, range(0, len(order), self.lists_a_step), strict=True):
                for batch in drawn.batches(order[start : start + self.lists_a_step], own_batch, own_part):
                    terms = self._forward_and_backward(batch, step)
                    totals += torch.stack([terms.loss.detach(), terms.top_one_kl, terms.supcon])
                    passes.append(Pass(step, batch.lists, terms.by_list))
                self.team.add_up(self.optimizer.gradient)
                norms[step] = self.optimizer.step(step)
                advance(1)
        for buffer in self.objective.buffers():  # Only the leader's is saved, so all go on from that.
            self.team.follow(buffer)

        # Values are read only now, so that no step waits for the device.
        loss, top_one_kl, supcon = (self.team.add_up(totals) / len(steps)).tolist()
        grad_norm = torch.stack(list(norms.values())).mean().item()
        if not math.isfinite(loss + grad_norm):
            raise RunError(min(self.team.everyones(first_fault(passes, norms, self.lists.data.queries)))[1])
        record = {
            "step": steps.stop,
            "loss": loss,
            "lr": self.optimizer.rate(steps[-1]),
            "grad_norm": grad_norm,
        }
        if not drawn.pairs:
            record["top_one_kl"] = top_one_kl
        if self.objective.contrast:
            record["supcon"] = supcon
            if not supcon:
                log.warning(f"In epoch {epoch} no SupCon anchor had a partner. Raise loss.supcon.tolerance.")
        return record

    def _forward_and_backward(self, batch: Batch, step: int) -> Terms:
        watched = self.config.train.detect_anomaly
        with anomalies_named(Pass(step, batch.lists), self.lists.data.queries) if watched else nullcontext():
            scores, hidden = self.scorer.network(*self.lists.inputs(batch), self.perturbation)
            if self.scorer.examination:
                scores, click_logits = self.scorer.examination(scores, self.lists.shown(batch))
                click_loss(click_logits, batch).backward()
            terms: Terms = self.objective(scores, hidden, batch)
            terms.loss.backward()
        return terms

    def _validate(self, epoch: int) -> Record:
        if not self.optimizer.average.isfinite().all():
            raise RunError(f"The weights are not finite after epoch {epoch}. {REMEDY}")
        if (valid := self.valid) is None:
            return {"best": True}
        scores = score_together(self.averaged, valid, self.team)
        if not np.isfinite(scores).all():
            raise RunError(f"Validation scores are not finite after epoch {epoch}. {REMEDY}")
        if self.config.model.mute:
            scores = mute_memorised(self.averaged, valid, scores, self.team)
        collapsed = is_collapsed(scores, valid)
        if collapsed and not (self.history and self.history[-1]["collapsed"]):
            log.warning(
                f"Collapse in epoch {epoch}: the scores are constant within every list. "
                "Lower train.lr, and check that the features vary within lists."
            )
        means, metric = measure(self.averaged, valid, scores).means, self.config.metrics[0]
        if (result := means[metric]) is None:
            raise InputError(f"{valid.source.name}: no validation list has a document that {metric} counts.")
        if best := result > self._result_to_beat(valid):
            self._best_scores = scores
        return means | {"collapsed": collapsed, "best": best}

    def _result_to_beat(self, valid: Dataset) -> Any:
        metric = self.config.metrics[0]
        if not self.history:
            return -math.inf
        if not self.scorer.examination:
            return self.history[self.best_epoch - 1][metric]
        # The correction moves with the learned curve, so the best model is measured again under today's.
        if self._best_scores is None:
            self._best_scores = score_together(self.best, valid, self.team)
        return measure(self.averaged, valid, self._best_scores).means[metric]

    @property
    def best_epoch(self) -> int:
        """The first with the best result. Without validation, the last."""
        return best_epoch(self.history)

    @property
    def finished(self) -> bool:
        done = len(self.history)
        return done >= self.last_epoch or self.config.train.is_over(done, self.best_epoch)

    def state(self) -> dict[str, Tensor]:
        """With `history`, all that training changes. Copy into these tensors to resume."""
        parts = {
            "optimizer": self.optimizer.state,
            "objective": dict(self.objective.named_buffers()),
            "scorer": {"muted": self.scorer.network.embeddings.muted},
            "best": self.best.state_dict(),
        }
        return {
            f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()
        }

    def refitter(self, whole: Dataset, start: Scorer | None) -> "Trainer":
        """Follows the same schedule on more data, as far as the best epoch."""
        again = Trainer(self.config, whole, None, start, self.team)
        again.last_epoch = self.best_epoch
        again.scorer.network.embeddings.muted.copy_(self.best.network.embeddings.muted)
        return again


@contextmanager
def seeded(seed: int, epoch: int, rank: int = 0) -> Iterator[np.random.Generator]:
    """All draws are made on the host, and leave the caller's random state as it was.

    Processes draw the same lists and documents, but each its own noise.
    """
    random = np.random.default_rng([seed, epoch])
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(int(random.integers(2**62)) + rank)
        yield random


def best_epoch(history: list[Record]) -> int:
    return max((record["epoch"] for record in history if record["best"]), default=0)
