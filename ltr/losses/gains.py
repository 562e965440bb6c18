"""NDCG's gains and discounts, with gains computed in log space so that large labels do not overflow."""

import math

import torch
from torch import Tensor

from ltr.losses.lists import ascending


def log_gain(labels: Tensor) -> Tensor:
    """`log(2^y - 1)` of positive labels."""
    exponent = labels * math.log(2)
    return exponent + (-(-exponent).expm1()).log()


def relative_gains(labels: Tensor) -> Tensor:
    """`2^y - 1` divided by the list's largest gain. Labels of 0 or less have zero gain."""
    exponents = labels.clamp(min=0) * math.log(2)
    top = exponents.amax(-1, keepdim=True)
    return (
        (exponents - top).exp()
        * (-exponents).expm1()
        / (-top).expm1().clamp(max=-torch.finfo(top.dtype).tiny)
    )


def discount(ranks: Tensor) -> Tensor:
    return (1 + ranks).log2().reciprocal()


def normalized_gains(labels: Tensor, counts: Tensor | None = None) -> Tensor:
    """Gains divided by the list's ideal DCG. `counts` says how many documents each one represents."""
    gains = relative_gains(labels)
    if counts is None:
        ranks = torch.arange(gains.shape[-1], 0, -1, dtype=gains.dtype, device=gains.device)
        ideal_dcg = ascending(gains) @ discount(ranks)
    else:
        sorted_gains, order = gains.sort(descending=True)
        counts = counts.gather(-1, order).clamp(min=1)
        ideal_dcg = (sorted_gains * counts * discount(counts.cumsum(-1) - (counts - 1) / 2)).sum(-1)
    return gains / ideal_dcg[..., None].clamp(min=1)  # The clamp only affects lists with no gain.
