"""The Plackett-Luce likelihood of a ranking: each document is picked by a softmax over those remaining."""

from typing import Any, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor

from ltr.batching.batches import Padded
from ltr.config.losses import Loss
from ltr.losses.lists import Lists, Reduction, argsort, check_choice, reduce
from ltr.losses.partial_order import partial_order_nll, preferences

_MAX_PLAIN_LOGIT = 30


def listmle(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    ties: Literal["random", "fixed", "partial"] = "random",
    top_k: int | None = None,
    normalize: bool = False,
    keep: Tensor | None = None,
    tie_keys: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`sum_k (logsumexp(s_k..s_n) - s_k)`, with documents sorted by descending label (Xia et al. 2008).

    `ties="random"` orders equal labels by `tie_keys`, `[lists, docs]` numbers that are drawn if not given.
    "fixed" keeps the input order, and "partial" sums the likelihood of all orders that agree with the labels.
    `top_k` limits the sum to the first k positions, and `normalize` divides by the number of positions.

    >>> listmle(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(5.8501)
    """
    check_choice("ties", ties, ("random", "fixed", "partial"))
    lists = Lists.of(scores, labels, mask, keep)
    if ties != "random":
        tie_keys = torch.linspace(1, 0, labels.shape[-1], device=labels.device)
    # With ascending labels and padding last, each cumulative sum covers a document and those ranked below.
    keys = _sortable(lists.raw_labels.where(lists.mask, torch.inf)) << 32
    order = argsort(keys + _sortable(torch.rand_like(lists.raw_labels) if tie_keys is None else tie_keys))
    sorted_scores, counts = lists.scores.gather(-1, order.expand_as(scores)), lists.counts.gather(-1, order)

    weights = counts
    if top_k is not None:
        ranked_above = counts.sum(-1, keepdim=True) - counts.cumsum(-1)
        weights = counts.minimum((top_k - ranked_above).clamp(min=0))
    if ties == "partial":
        grades = lists.labels.gather(-1, order)
        lowest = grades.where(weights > 0, torch.inf).amin(-1, keepdim=True)
        included = (counts > 0) & (grades >= lowest)  # A grade that straddles top_k is included in full.
        losses, counts = partial_order_nll(sorted_scores, grades, counts, included), counts * included
    else:
        terms = (
            _log_cumulative_sum(sorted_scores, None if keep is None else counts.clamp(min=1)) - sorted_scores
        )
        losses, counts = (weights * terms).sum(-1), weights
    return reduce(losses / counts.sum(-1).clamp(min=1) if normalize else losses, reduction)


def _sortable(values: Tensor) -> Tensor:
    """int64 within 32 bits, in the order that the values have as float32."""
    bits = (values.detach().float() + 0).view(torch.int32)
    return (bits ^ (bits >> 31 & 0x7FFF_FFFF)).long()


def _log_cumulative_sum(logits: Tensor, counts: Tensor | None) -> Tensor:
    """`log(cumsum(counts * exp(logits)))`. torch's own is slow, and needed only where exp could overflow."""
    logits = logits if counts is None else logits + counts.log()
    if logits.is_cpu and logits.numel() and logits.detach().abs().max() < _MAX_PLAIN_LOGIT:
        return logits.exp().cumsum(-1).log()
    return logits.logcumsumexp(-1)


class ListMLE(Loss):
    normalize: bool = True
    """Divide by the number of positions."""
    ties: Literal["random", "fixed", "partial"] = "random"
    """Equal labels are ordered anew each epoch, or as in the input, or in all ways at once."""
    top_k: PositiveInt | None = None
    """Count only the first positions."""

    function, inputs, supports = listmle, ("keep", "tie_keys"), ("grades", "clicks", "preferences")

    def __call__(self, scores: Tensor, lists: Padded) -> Any:
        if lists.pairs:
            return preferences(scores, *lists.pairs, normalize=self.normalize, reduction="none")
        return super().__call__(scores, lists)
