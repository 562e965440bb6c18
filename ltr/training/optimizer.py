"""AdamW with warmup, decay, clipping and weight averaging, on one flat vector."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ltr.config import TrainConfig


def learning_rate(config: TrainConfig, step: int, total_steps: int) -> float:
    """The rate of update `step`, counted from 0."""
    if step < config.warmup_steps:
        return config.lr * (step + 1) / config.warmup_steps
    done = (step - config.warmup_steps) / max(total_steps - config.warmup_steps, 1)
    factors = {"cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done, "constant": 1.0}
    return config.lr * factors[config.schedule]


class Optimizer:
    """The parameters and their gradients become views of two vectors, so each step is a few kernels.

    It calls torch's functional AdamW, because the class spends a second importing the compiler.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], config: TrainConfig, steps_an_epoch: int) -> None:
        parameters = list(parameters)
        self.config, self.total_steps = config, config.epochs * steps_an_epoch
        self.averaged_steps = max(config.averaging * steps_an_epoch, 1)
        self.weights = nn.utils.parameters_to_vector(parameters).detach()
        self.gradient = torch.zeros_like(self.weights)
        sizes = [parameter.numel() for parameter in parameters]
        for parameter, weights, gradient in zip(
            parameters, self.weights.split(sizes), self.gradient.split(sizes), strict=True
        ):
            parameter.data, parameter.grad = weights.view_as(parameter), gradient.view_as(parameter)
        self.average = self.weights.clone()
        self.state = {
            "weights": self.weights,
            "average": self.average,
            "mean": torch.zeros_like(self.weights),
            "square": torch.zeros_like(self.weights),
            "steps": self.weights.new_zeros(()),
        }

    def rate(self, step: int) -> float:
        return learning_rate(self.config, step, self.total_steps)

    def step(self, step: int) -> Tensor:
        """Apply and clear the gradient. Returns its norm before clipping."""
        norm = torch.linalg.vector_norm(self.gradient)
        if self.config.clip_norm:
            self.gradient.div_((norm / self.config.clip_norm).clamp(min=1))
        state = self.state
        adamw(
            [self.weights], [self.gradient], [state["mean"]], [state["square"]], [], [state["steps"]],
            fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8,
            lr=self.rate(step), weight_decay=self.config.weight_decay,
        )  # fmt: skip
        self.gradient.zero_()
        # Early on the window is shorter, so that the random start is soon forgotten.
        self.average.lerp_(self.weights, 1 / min(self.averaged_steps, 1 + step / 4))
        return norm
