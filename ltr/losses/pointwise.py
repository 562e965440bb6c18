"""Pointwise losses, which compare each score with its own label."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ltr.config.losses import Loss
from ltr.losses.lists import Lists, Reduction, reduce


def mse(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    keep: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`mean_i (s_i - y_i)^2`.

    >>> mse(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(5.3125)
    """
    lists = Lists.of(scores, labels, mask, keep)
    return reduce(_weighted_mean((lists.scores - lists.labels).square(), lists), reduction)


def bce(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    top_label: float = 1.0,
    keep: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """The mean cross-entropy between `sigmoid(s_i)` and the target `clamp(y_i / top_label, 0, 1)`.

    >>> bce(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]), top_label=3)
    tensor(1.1102)
    """
    lists = Lists.of(scores, labels, mask, keep)
    targets = (lists.labels / top_label).clamp(0, 1).expand_as(scores)
    losses = binary_cross_entropy_with_logits(lists.scores, targets, reduction="none")
    return reduce(_weighted_mean(losses, lists), reduction)


def _weighted_mean(values: Tensor, lists: Lists) -> Tensor:
    return (values * (lists.counts / torch.clamp(lists.counts.sum(-1, keepdim=True), min=1))).sum(-1)


class MSE(Loss):
    function, inputs = mse, ("keep",)

    def best_constant(self, labels: np.ndarray) -> float:
        return float(labels.mean())


class BCE(Loss):
    function, inputs = bce, ("keep", "top_label")

    def best_constant(self, labels: np.ndarray) -> float:
        rate = (labels.clip(0).mean() / max(labels.max(), 1e-9)).clip(1e-4, 1 - 1e-4)
        return float(np.log(rate / (1 - rate)))
