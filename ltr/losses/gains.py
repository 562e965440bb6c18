"""NDCG's gains and discounts, for labels of any size."""

import math

import torch
from torch import Tensor


def log_gain(labels: Tensor) -> Tensor:
    """`log(2^y - 1)` of positive labels."""
    exponent = labels * math.log(2)
    return exponent + (-(-exponent).expm1()).log()


def relative_gains(labels: Tensor) -> Tensor:
    """`2^y - 1` over the list's largest. Labels of 0 or less have none."""
    logs = log_gain(labels.where(labels > 0, 1)).where(labels > 0, torch.finfo(labels.dtype).min)
    return (logs - logs.amax(-1, keepdim=True)).exp() * (labels > 0)


def discount(ranks: Tensor) -> Tensor:
    return (1 + ranks).log2().reciprocal()


def discounts_like(values: Tensor) -> Tensor:
    """Of the ranks from 1 along the last dimension."""
    return discount(torch.arange(1, values.shape[-1] + 1, dtype=values.dtype, device=values.device))


def gain_shares(labels: Tensor, counts: Tensor | None = None) -> Tensor:
    """Each gain over the list's ideal DCG, in which a document may count for several."""
    gains = relative_gains(labels)
    best, order = gains.sort(descending=True)
    counts = torch.ones_like(best) if counts is None else counts.gather(-1, order).clamp(min=1)
    ideal = (best * counts * discount(counts.cumsum(-1) - (counts - 1) / 2)).sum(-1)
    return gains / ideal[..., None].clamp(min=1)  # With any gain at all, the ideal is at least 1.
