"""NDCG made differentiable, and negated. A perfect ranking nears -1, and a list with no gain gives 0."""

import torch
from torch import Tensor

from ltr.losses.gains import discount, discounts_like, gain_shares
from ltr.losses.lists import Lists, Reduction, hide, reduce
from ltr.losses.tiles import Sorted, Tile

_LOWEST_LOG = -50.0  # Smaller weights change no sum, and would be slow denormal numbers.


def approx_ndcg(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    temperature: float = 1.0,
    reduction: Reduction = "mean",
) -> Tensor:
    """NDCG with the rank of i taken as `1 + sum_j sigmoid((s_j - s_i) / T)` (Qin et al. 2010).

    >>> approx_ndcg(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(-0.5965)
    """
    lists = Sorted(Lists.of(scores, labels, mask))
    gains = gain_shares(lists.labels)

    def term(scores: Tensor, tile: Tile) -> Tensor:
        scaled = scores / temperature
        rivals = hide(scaled, tile.cut(lists.mask))
        ranks = 0.5 + (rivals[..., None, :] - scaled[..., tile.rows, None]).sigmoid_().sum(-1)
        return -(tile.cut(gains)[:, tile.rows] * discount(ranks)).sum(-1)

    return reduce(lists.total(term, lists.labels > 0), reduction)


def neural_ndcg(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    temperature: float = 1.0,
    iterations: int = 50,
    reduction: Reduction = "mean",
) -> Tensor:
    """NDCG under a relaxed sort (Pobrotyn and Bialobrzeski 2021).

    Rank r takes document j with weight `softmax_j(((n + 1 - 2r) s_j - sum_k |s_j - s_k|) / T)`. Sinkhorn's
    iteration then scales the columns and the rows, in turn, to sum to 1.

    >>> neural_ndcg(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(-0.6083)
    """
    lists = Sorted(Lists.of(scores, labels, mask))
    gains = gain_shares(lists.labels)

    def term(scores: Tensor, tile: Tile) -> Tensor:
        real = tile.cut(lists.mask)
        ones, size = real.to(scores.dtype), real.sum(-1, keepdim=True)
        scores = (scores - scores[..., :1]) / temperature
        spread = ((scores[..., None] - scores[..., None, :]).abs() * ones[:, None, :]).sum(-1)
        factors = size + 1 - 2 * torch.arange(1, tile.width + 1, device=real.device)
        logits = factors[..., None] * scores[..., None, :] + hide(-spread, real)[..., None, :]
        weights = logits.log_softmax(-1).clamp(min=_LOWEST_LOG).exp()
        # Scaling vectors stand for the scaled matrix, so that no iteration makes a new one.
        rows = ones.expand_as(scores)
        for _ in range(iterations):
            columns = ones / (rows[..., None, :] @ weights)[..., 0, :].where(real, 1)
            rows = ones / (columns[..., None, :] @ weights.mT)[..., 0, :].where(real, 1)
        ranked = rows * ((columns * tile.cut(gains))[..., None, :] @ weights.mT)[..., 0, :]
        return -ranked @ discounts_like(ranked)

    return reduce(lists.total(term), reduction)
