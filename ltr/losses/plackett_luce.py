"""The likelihood of an order when documents are chosen one by one, each by a softmax over those left."""

from typing import Literal

import torch
from torch import Tensor

from ltr.losses.lists import Lists, Reduction, check_choice, reduce
from ltr.losses.partial_order import grades_in_order


def listmle(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    ties: Literal["random", "fixed", "partial"] = "random",
    top_k: int | None = None,
    normalize: bool = False,
    keep: Tensor | None = None,
    lottery: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`sum_k (logsumexp(s_k..s_n) - s_k)`, with documents by falling label (Xia et al. 2008).

    Random ties are ordered by `lottery`, a number for each document, which is drawn if not given.
    With partial ties it is the likelihood of all orders that agree with the grades.

    >>> listmle(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(5.8501)
    """
    check_choice("ties", ties, ("random", "fixed", "partial"))
    lists = Lists.of(scores, labels, mask, keep)
    if ties != "random":
        shuffled = torch.arange(labels.shape[-1] - 1, -1, -1, device=labels.device).expand_as(labels)
    else:
        shuffled = (torch.rand_like(lists.labels) if lottery is None else lottery).argsort(-1)
    # Worst first and padding last: then each running sum holds a document and exactly those below it.
    keys = lists.labels.where(lists.mask, torch.inf).gather(-1, shuffled)
    order = shuffled.gather(-1, keys.argsort(dim=-1, stable=True))
    rising, counts = lists.scores.gather(-1, order.expand_as(scores)), lists.counts.gather(-1, order)

    in_reach = counts
    if top_k is not None:
        above = counts.sum(-1, keepdim=True) - counts.cumsum(-1)
        in_reach = counts.minimum((top_k - above).clamp(min=0))
    if ties == "partial":
        grades = lists.labels.gather(-1, order)
        lowest = grades.where(in_reach > 0, torch.inf).amin(-1, keepdim=True)
        counted = (counts > 0) & (grades >= lowest)  # A grade counts whole if any of it is in reach.
        losses, counts = grades_in_order(rising, grades, counts, counted), counts * counted
    else:
        terms = (rising + counts.clamp(min=1).log()).logcumsumexp(-1) - rising
        losses, counts = (in_reach * terms).sum(-1), in_reach
    return reduce(losses / counts.sum(-1).clamp(min=1) if normalize else losses, reduction)
