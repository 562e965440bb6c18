"""The one training loop."""

import copy
import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ltr.batching.batches import Batch
from ltr.batching.padding import CPU
from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.errors import RunError
from ltr.models.build import build_model, copy_weights
from ltr.models.fitting import TrainingFeatures
from ltr.models.monotone import weight_bounds
from ltr.models.noise import Noise, PooledNoise
from ltr.models.scorer import Scorer
from ltr.progress import progress
from ltr.training.devices import pick_device, pick_dtype
from ltr.training.divergence import REMEDY, Pass, detecting_anomalies, first_divergence
from ltr.training.objective import Objective, Terms, click_loss
from ltr.training.optimizer import Optimizer
from ltr.training.training_set import TrainingSet, trainable_lists
from ltr.training.validation import Validator

log = logging.getLogger(__name__)
Record = dict[str, Any]
_KL_STEPS = 16


class Trainer:
    """Trains `model`, validates the moving average of its weights, and keeps the `best` of those.

    `config` has nothing left `auto`. `start` is an earlier model to begin from, or if the trainer `resumes`
    the one that its run has stored. Each epoch's draws follow from the seed and its number alone, so `state`
    needs no random state.
    """

    def __init__(
        self,
        config: Config,
        train: Dataset,
        valid: Dataset | None,
        start: Scorer | None = None,
        resumes: bool = False,
        stable: Sequence[str] = (),
    ) -> None:
        self.config, self.group, self.history = config, train.group, list[Record]()
        self.is_stopped = False  # An observer may set it.
        self.validate = Validator(valid) if valid else None
        device = pick_device(config.train.device)
        dtype = pick_dtype(config.train.precision, device)
        earlier = start.spec.fitted if start else None
        features = TrainingFeatures(config, trainable_lists(train), earlier, resumes, device)
        with seeded(config.train.seed, 0):
            if start and resumes:  # Built anew, so that the draws below are those of the unbroken run.
                model = copy_weights(start, Scorer(start.spec, start.record))
            else:
                model = build_model(config, train, features, start, stable)
            self.model = model.to(device)
            self.objective = Objective(config.loss, model.head.weight.numel()).to(device)
            amounts = model.spec.architecture.noise, model.spec.architecture.dropout
            self.noise = PooledNoise(*amounts, dtype) if device == CPU else Noise(*amounts)
        frozen = {id(weight): weight for weight in model.parameters() if not weight.requires_grad}
        self.best = copy.deepcopy(model, memo=dict(frozen))
        self.averaged = copy.deepcopy(model, memo=frozen | {id(buffer): buffer for buffer in model.buffers()})
        self.lists = TrainingSet(features, model.train(), config, dtype)
        self.lists_per_step = int(config.train.batch_size) * config.train.accumulate
        self.steps_per_epoch = math.ceil(len(self.lists.data) / self.lists_per_step)
        parameters = [*model.named_parameters("model"), *self.objective.named_parameters("objective")]
        trained = {name: weight for name, weight in parameters if weight.requires_grad}
        pretrained = set(
            model.encoder.cross_encoder.network.parameters() if model.encoder.cross_encoder else ()
        )
        finetuned = [name for name, weight in trained.items() if weight in pretrained]
        bounds = {f"model.{name}": ends for name, ends in weight_bounds(model).items()}
        self.optimizer = Optimizer(trained, config.train, self.steps_per_epoch, finetuned, bounds)
        self.optimizer.average_into(dict(self.averaged.named_parameters("model")))

    def epochs(self, last: float = math.inf) -> Iterator[Record]:
        """Train until the config says to stop, or up to epoch `last`. Yields each epoch's record."""
        self.history = self.group.all_gather(self.history)[0]  # Only rank 0 has restored a run.
        for tensor in self.state().values():
            self.group.broadcast(tensor)
        while not self.finished and len(self.history) < last:
            started, epoch = time.perf_counter(), len(self.history) + 1
            with seeded(self.config.train.seed, epoch, self.group.rank, self.model.device) as random:
                record = {"epoch": epoch} | self.train_epoch(epoch, random)
            if not self.optimizer.average.isfinite().all():
                raise RunError(f"The weights are not finite after epoch {epoch}. {REMEDY}")
            best = self.best if self.history else None
            record |= self.validate(self.averaged, best, epoch) if self.validate else {"best": True}
            self.history.append(record | {"seconds": round(time.perf_counter() - started, 4)})
            if record["best"]:
                self.best.load_state_dict(self.averaged.state_dict())
            yield self.history[-1]

    def train_epoch(self, epoch: int, random: np.random.Generator) -> Record:
        drawn = self.lists.draw(random)
        order = random.permutation(len(self.lists.data))
        steps = range((epoch - 1) * self.steps_per_epoch, epoch * self.steps_per_epoch)
        measured = steps[:: math.ceil(len(steps) / _KL_STEPS)]  # The KL costs as much as the loss.
        passes, norms, totals = [], {}, torch.zeros(3, device=self.model.device)
        with progress(f"Epoch {epoch}", len(steps), "step") as advance:
            for step, start in zip(steps, range(0, len(order), self.lists_per_step), strict=True):
                for plan in self.lists.plans(order[start : start + self.lists_per_step]):
                    terms = self._forward_and_backward(drawn.batch(plan), step, step in measured)
                    totals += torch.stack([terms.loss.detach(), terms.top_one_kl, terms.supcon])
                    passes.append(Pass(step, plan.lists, terms.by_list))
                self.group.all_reduce(self.optimizer.gradient)
                norms[step] = self.optimizer.step(step)
                advance(1)
        for buffer in self.objective.buffers():  # Only rank 0's is saved, so all continue from that.
            self.group.broadcast(buffer)

        # Values are read only now, so that no step waits for the device.
        loss, top_one_kl, supcon = (self.group.all_reduce(totals) / len(steps)).tolist()
        grad_norm = torch.stack(list(norms.values())).mean().item()
        if not math.isfinite(loss + grad_norm):
            divergences = self.group.all_gather(first_divergence(passes, norms, self.lists.data.queries))
            raise RunError(min(divergences)[1])
        lr = self.optimizer.rate(steps[-1])
        record = {"step": steps.stop, "loss": loss, "lr": lr, "grad_norm": grad_norm}
        if not self.config.data.preferences:
            record["top_one_kl"] = top_one_kl * len(steps) / len(measured)
        if self.objective.supcon:
            record["supcon"] = supcon
            if not supcon:
                log.warning(f"In epoch {epoch} no SupCon anchor had a positive. Raise loss.supcon.tolerance.")
        return record

    def _forward_and_backward(self, batch: Batch, step: int, with_kl: bool) -> Terms:
        """Adds to the gradient."""
        where, detect = Pass(step, batch.plan.lists), self.config.train.detect_anomaly
        with detecting_anomalies(where, self.lists.data.queries) if detect else nullcontext():
            scores, hidden = self.model(*self.lists.inputs(batch), self.noise)
            if self.model.position_bias:
                scores, click_logits = self.model.position_bias(scores, self.lists.position_buckets(batch))
                click_loss(click_logits, batch).backward()
            terms: Terms = self.objective(scores, hidden, batch, with_kl)
            terms.loss.backward()
        return terms

    @property
    def finished(self) -> bool:
        return self.is_stopped or self.config.is_over(self.history)

    def state(self) -> dict[str, Tensor]:
        """With `history`, all that training changes. Copy into these tensors to resume."""
        weights = dict(self.model.named_parameters())
        buffers = {name: tensor for name, tensor in self.model.state_dict().items() if name not in weights}
        parts = {"optimizer": self.optimizer.state(), "objective": dict(self.objective.named_buffers())}
        parts |= {"model": buffers, "best": self.best.state_dict()}
        return {f"{part}.{name}": tensor for part in parts for name, tensor in parts[part].items()}


@contextmanager
def seeded(seed: int, epoch: int, rank: int = 0, device: torch.device = CPU) -> Iterator[np.random.Generator]:
    """Processes draw the same lists and documents, but each its own noise. The caller's state is restored."""
    random, gpus = np.random.default_rng([seed, epoch]), [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), torch.enable_grad():
        torch_seed = int(random.integers(2**62)) + rank
        for generator in (torch.default_generator, *(torch.cuda.default_generators[each] for each in gpus)):
            generator.manual_seed(torch_seed)
        yield random


def best_epoch(history: list[Record]) -> int:
    """The first with the best result. Without validation, the last."""
    return max((record["epoch"] for record in history if record["best"]), default=0)
