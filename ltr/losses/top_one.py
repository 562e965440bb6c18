"""Losses between two distributions over which document comes first: `P = softmax(scores)` and a target."""

from typing import Literal, get_args

import torch
from torch import Tensor

from ltr.losses.gains import gain_shares, log_gain
from ltr.losses.lists import Lists, Reduction, check_choice, hide, reduce

Target = Literal["softmax", "gain", "label", "ndcg"]


def listnet(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    target: Target = "softmax",
    label_temperature: float = 1.0,
    smoothing: float = 0.0,
    keep: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`-sum_i t_i log P_i` (Cao et al. 2007).

    `t` is in proportion to `exp(y)`, the gain `2^y - 1` or `y`, and sums to 1. The target "ndcg" is the gain
    over the list's ideal DCG, which weighs lists as mean NDCG does.

    >>> listnet(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(2.7959)
    """
    lists = Lists.of(scores, labels, mask, keep)
    targets = target_distribution(lists, target, label_temperature, smoothing)
    return reduce(_weighed(-targets * log_top_one(lists), lists, target), reduction)


def focal(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    gamma: float = 2.0,
    weighting: Literal["confidence", "gap"] = "confidence",
    target: Target = "softmax",
    label_temperature: float = 1.0,
    smoothing: float = 0.0,
    keep: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`-sum_i t_i (1 - P_i)^gamma log P_i`. Weighting by gap puts `|t_i - P_i|` in the power's place.

    >>> focal(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(2.5004)
    """
    check_choice("weighting", weighting, ("confidence", "gap"))
    lists = Lists.of(scores, labels, mask, keep)
    targets, log_p = target_distribution(lists, target, label_temperature, smoothing), log_top_one(lists)
    if weighting == "gap":
        focus = (targets / lists.counts.clamp(min=1) - log_p.exp()).abs()
    else:  # Below gamma = 1 the power has no finite derivative at 0.
        doubt = -log_p.expm1()
        positive = doubt > torch.finfo(doubt.dtype).tiny
        focus = doubt.where(positive, 1).pow(gamma).where(positive, float(gamma == 0))
    return reduce(_weighed(-targets * focus * log_p, lists, target), reduction)


def top_one_kl(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    target: Target = "softmax",
    label_temperature: float = 1.0,
    smoothing: float = 0.0,
    keep: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`sum_i t_i log(t_i / P_i)`: ListNet less its floor, so 0 is a perfect fit at any list length.

    >>> top_one_kl(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(1.8484)
    """
    lists = Lists.of(scores, labels, mask, keep)
    targets = target_distribution(lists, target, label_temperature, smoothing)
    log_targets = (targets / lists.counts.clamp(min=1)).where(targets > 0, 1).log()
    return reduce((targets * (log_targets - log_top_one(lists))).sum(-1), reduction)


def _weighed(terms: Tensor, lists: Lists, target: Target) -> Tensor:
    if target != "ndcg":
        return terms.sum(-1)
    return terms.sum(-1) * (gain_shares(lists.labels, lists.counts) * lists.counts).sum(-1)


def log_top_one(lists: Lists) -> Tensor:
    """Each document's own log P. In the normaliser it counts for all that it stands for."""
    log_counts = lists.counts.clamp(min=1).log()
    return (hide(lists.scores + log_counts, lists.mask).log_softmax(-1) - log_counts).where(lists.mask, 0)


def target_distribution(lists: Lists, target: Target, temperature: float, smoothing: float) -> Tensor:
    """Sums to 1, or is all 0 for a list with no gain."""
    check_choice("target", target, get_args(Target))
    logits, has_mass = lists.labels, lists.mask
    if target != "softmax":
        has_mass = lists.labels > 0
        labels = lists.labels.where(has_mass, 1)
        logits = labels.log() if target == "label" else log_gain(labels)
    targets = hide(logits / temperature + lists.counts.clamp(min=1).log(), has_mass).softmax(-1) * has_mass
    if smoothing:
        even = lists.counts / lists.counts.sum(-1, keepdim=True).clamp(min=1)
        targets = targets.lerp(even * has_mass.any(-1, keepdim=True), smoothing)
    return targets
