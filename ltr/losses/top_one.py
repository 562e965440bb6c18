"""Losses between the top-one probabilities `P = softmax(scores)` and a target distribution t."""

from typing import Literal, get_args

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from ltr.config.losses import Target, TopOne
from ltr.losses.gains import log_gain, normalized_gains
from ltr.losses.lists import Lists, Reduction, check_choice, mask_logits, reduce

_TARGETS = get_args(Target)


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

    `target` makes t proportional to `exp(y)` ("softmax"), `2^y - 1` ("gain") or `y` ("label"). "ndcg" is the
    gain divided by the ideal DCG, which weights lists as mean NDCG does. `label_temperature` divides the
    target's logits, and `smoothing` is the share of t that is spread uniformly.

    >>> listnet(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(2.7959)
    """
    lists = Lists.of(scores, labels, mask, keep)
    if target == "ndcg" and label_temperature == 1 and not smoothing:  # Then the gains' sum cancels.
        targets = _over_ideal_dcg(lists)
    else:
        targets = _weighted(target_distribution(lists, target, label_temperature, smoothing), lists, target)
    return reduce(-(targets * log_top_one(lists)).sum(-1), reduction)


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
    """`-sum_i t_i (1 - P_i)^gamma log P_i`. The target arguments are those of `listnet`.

    `weighting="gap"` replaces the factor `(1 - P_i)^gamma` with `|t_i - P_i|`.

    >>> focal(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(2.5004)
    """
    check_choice("weighting", weighting, ("confidence", "gap"))
    lists = Lists.of(scores, labels, mask, keep)
    targets = target_distribution(lists, target, label_temperature, smoothing)
    log_p = log_top_one(lists).where(lists.mask, 0)
    if weighting == "gap":
        focal_weight = (targets / lists.counts.clamp(min=1) - log_p.exp()).abs()
    else:  # Below gamma = 1 the power has no finite derivative at 0.
        one_minus_p = -log_p.expm1()
        positive = one_minus_p > torch.finfo(one_minus_p.dtype).tiny
        focal_weight = one_minus_p.where(positive, 1).pow(gamma).where(positive, float(gamma == 0))
    return reduce(-(_weighted(targets, lists, target) * focal_weight * log_p).sum(-1), reduction)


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
    """`sum_i t_i log(t_i / P_i)`: 0 for a perfect fit at any list length. The arguments are `listnet`'s.

    >>> top_one_kl(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(1.8484)
    """
    lists = Lists.of(scores, labels, mask, keep)
    targets = target_distribution(lists, target, label_temperature, smoothing)
    log_targets = (targets / lists.counts.clamp(min=1)).where(targets > 0, 1).log()
    return reduce((targets * (log_targets - log_top_one(lists))).sum(-1), reduction)


def _over_ideal_dcg(lists: Lists) -> Tensor:
    if lists.keep is None:
        return normalized_gains(lists.labels)
    return normalized_gains(lists.labels, lists.counts) * lists.counts


def _weighted(targets: Tensor, lists: Lists, target: Target) -> Tensor:
    return targets * _over_ideal_dcg(lists).sum(-1, keepdim=True) if target == "ndcg" else targets


def log_top_one(lists: Lists) -> Tensor:
    """Each document's log P, and a finite number for padding. The denominator's weights undo sampling."""
    return lists.weighted(mask_logits(lists.weighted(lists.raw_scores), lists.mask).log_softmax(-1), -1)


def target_distribution(lists: Lists, target: Target, temperature: float, smoothing: float) -> Tensor:
    """The `[lists, docs]` target t. Each row sums to 1, or is all 0 for a list with no gain."""
    check_choice("target", target, _TARGETS)
    logits, has_mass = lists.raw_labels, lists.mask
    if target != "softmax":
        has_mass = lists.labels > 0
        labels = lists.labels.where(has_mass, 1)
        logits = labels.log() if target == "label" else log_gain(labels)
    logits = lists.weighted(logits if temperature == 1 else logits / temperature)
    targets = mask_logits(logits, has_mass).softmax(-1) * has_mass.any(-1, keepdim=True)
    if smoothing:
        uniform = lists.counts / lists.counts.sum(-1, keepdim=True).clamp(min=1)
        targets = targets.lerp(uniform * has_mass.any(-1, keepdim=True), smoothing)
    return targets


class ListNet(TopOne):
    function = listnet


class Focal(TopOne):
    gamma: NonNegativeFloat = 2.0
    """The power of `1 - P`. 0 gives ListNet."""
    weighting: Literal["confidence", "gap"] = "confidence"
    """The factor: `(1 - P)^gamma`, or the distance of `P` from its target, which takes no power."""

    function = focal
