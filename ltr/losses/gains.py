"""NDCG's gains and discounts, with gains computed in log space so that large labels do not overflow."""

import math

import torch
from torch import Tensor


def log_gain(labels: Tensor) -> Tensor:
    """`log(2^y - 1)` of positive labels."""
    exponent = labels * math.log(2)
    return exponent + (-(-exponent).expm1()).log()


def relative_gains(labels: Tensor) -> Tensor:
    """`2^y - 1` divided by the list's largest gain. Labels of 0 or less have zero gain."""
    log_gains = log_gain(labels.where(labels > 0, 1)).where(labels > 0, torch.finfo(labels.dtype).min)
    return (log_gains - log_gains.amax(-1, keepdim=True)).exp() * (labels > 0)


def discount(ranks: Tensor) -> Tensor:
    return (1 + ranks).log2().reciprocal()


def normalized_gains(labels: Tensor, counts: Tensor | None = None) -> Tensor:
    """Gains divided by the list's ideal DCG. `counts` says how many documents each one represents."""
    gains = relative_gains(labels)
    sorted_gains, order = gains.sort(descending=True)
    counts = torch.ones_like(sorted_gains) if counts is None else counts.gather(-1, order).clamp(min=1)
    ideal_dcg = (sorted_gains * counts * discount(counts.cumsum(-1) - (counts - 1) / 2)).sum(-1)
    return gains / ideal_dcg[..., None].clamp(min=1)  # The clamp only affects lists with no gain.
