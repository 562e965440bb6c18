"""AdamW with warmup, decay, clipping and weight averaging, on one flat vector."""

import math
from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ltr.config import TrainConfig
from ltr.models.monotone import Bounds


class Optimizer:
    """The parameters and their gradients become views of two vectors, so each step is a few kernels.

    It calls torch's functional AdamW, because the class spends a second importing the compiler.
    """

    def __init__(
        self,
        parameters: dict[str, nn.Parameter],
        config: TrainConfig,
        epoch_steps: int,
        finetuned: Collection[str],
        bounds: Bounds,
    ) -> None:
        """The parameters named in `finetuned` have a rate of their own, and some others `bounds`."""
        parameters = dict(sorted(parameters.items(), key=lambda item: item[0] in finetuned))
        self.config, self.total_steps = config, int(config.epochs) * epoch_steps
        self.averaged_steps = max(config.averaging * epoch_steps, 1)
        self._sizes = {name: parameter.numel() for name, parameter in parameters.items()}
        self.weights = nn.utils.parameters_to_vector(parameters.values()).detach()
        self.average, self._steps = self.weights.clone(), self.weights.new_zeros(())
        self.gradient, self._mean, self._square = (torch.zeros_like(self.weights) for _ in range(3))
        weights, gradients = self._by_parameter(self.weights), self._by_parameter(self.gradient)
        for name, parameter in parameters.items():
            parameter.data = weights[name].view_as(parameter)
            parameter.grad = gradients[name].view_as(parameter)
        split = sum(size for name, size in self._sizes.items() if name not in finetuned)
        self._groups = [(slice(split), 1.0)]
        self._groups += [(slice(split, None), config.finetune_lr / float(config.lr))] if finetuned else []
        self._bounded = [
            (parameters[name].data, *(each.to(self.weights.device) for each in ends))
            for name, ends in bounds.items()
        ]

    def average_into(self, parameters: dict[str, nn.Parameter]) -> None:
        """Make those of a copy of the model views of the moving average."""
        for name, view in self._by_parameter(self.average).items():
            if name in parameters:
                parameters[name].data = view.view_as(parameters[name])

    def _by_parameter(self, vector: Tensor) -> dict[str, Tensor]:
        return dict(zip(self._sizes, vector.split(list(self._sizes.values())), strict=True))

    def state(self) -> dict[str, Tensor]:
        """Views by parameter name, so that a stored state does not depend on the parameters' order."""
        vectors = {"weights": self.weights, "average": self.average}
        moments = {"mean": self._mean, "square": self._square}
        state: dict[str, Tensor] = {}
        for key, vector in (vectors | moments).items():
            state |= {f"{key}.{name}": view for name, view in self._by_parameter(vector).items()}
        return state | {"steps": self._steps}

    def rate(self, step: int) -> float:
        """The learning rate of update `step`, counted from 0."""
        if step < (warmup := int(self.config.warmup_steps)):
            return float(self.config.lr) * (step + 1) / warmup
        done = (step - warmup) / max(self.total_steps - warmup, 1)
        factors = {"cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done, "constant": 1.0}
        return float(self.config.lr) * factors[self.config.schedule]

    def step(self, step: int) -> Tensor:
        """Apply and clear the gradient. Returns its norm before clipping."""
        norm = torch.linalg.vector_norm(self.gradient)
        if self.config.clip_norm:
            self.gradient.div_((norm / self.config.clip_norm).clamp(min=1))
        for part, factor in self._groups:
            adamw(
                [self.weights[part]], [self.gradient[part]], [self._mean[part]], [self._square[part]],
                [], [self._steps.clone()],
                fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8,
                lr=factor * self.rate(step), weight_decay=self.config.weight_decay,
            )  # fmt: skip
        self._steps += 1
        for weight, low, high in self._bounded:
            weight.clamp_(low, high)
        self.gradient.zero_()
        # Early on the window is shorter, so that the random start is soon forgotten.
        self.average.lerp_(self.weights, 1 / min(self.averaged_steps, 1 + step / 4))
        return norm
