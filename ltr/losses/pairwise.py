"""Logistic losses over the pairs in which document i has a higher label than document j."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ltr.losses.gains import discount, gain_shares
from ltr.losses.lists import Lists, Reduction, reduce
from ltr.losses.tiles import Sorted, Tile


def ranknet(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    normalize: bool = False,
    keep: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`sum_ij log(1 + exp(s_j - s_i))` (Burges et al. 2005).

    >>> ranknet(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(9.3657)
    """
    lists = Sorted(Lists.of(scores, labels, mask, keep))

    def weights(tile: Tile) -> Tensor:
        counts, labels = tile.cut(lists.counts), tile.cut(lists.labels)
        return _gaps(labels, tile).gt_(0).mul_(counts[:, None, :]).mul_(counts[:, tile.rows, None])

    losses = _logistic(lists, weights)
    return reduce(losses / _pair_count(lists) if normalize else losses, reduction)


def lambdarank(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    normalize: bool = False,
    reduction: Reduction = "mean",
) -> Tensor:
    """RankNet's pairs, each weighed by the change in NDCG if the two swapped ranks (Burges 2010).

    >>> lambdarank(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(1.6765)
    """
    return lambdaloss(scores, labels, mask, mu=0, normalize=normalize, reduction=reduction)


def lambdaloss(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    mu: float = 10.0,
    normalize: bool = False,
    reduction: Reduction = "mean",
) -> Tensor:
    """NDCG-Loss2++ (Wang et al. 2018), with natural logarithms.

    A pair weighs `(G_i - G_j) (|D(r_i) - D(r_j)| + mu (D(d) - D(d + 1)))`, where G is the gain over the
    ideal DCG, D the discount, r the rank and `d = |r_i - r_j|`.

    >>> lambdaloss(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(8.5711)
    """
    lists = Sorted(Lists.of(scores, labels, mask))
    gains = gain_shares(lists.labels)
    # Tied scores rank the worse label first, so that the documents' order has no say.
    rising = lists.scores.detach().where(lists.mask, -torch.inf).argsort(dim=-1, stable=True)
    ranks = (labels.shape[-1] - rising.argsort(-1)).to(gains.dtype)
    discounts = discount(ranks)
    steps = discount(torch.arange(labels.shape[-1] + 1, device=gains.device, dtype=gains.dtype).clamp(min=1))
    steps = mu * (steps[:-1] - steps[1:])

    def weights(tile: Tile) -> Tensor:
        moves = _gaps(tile.cut(discounts), tile).abs_()
        if mu:
            distances = _gaps(tile.cut(ranks).int(), tile).abs_()
            moves += steps.index_select(0, distances.flatten()).view_as(moves)
        return moves.mul_(_gaps(tile.cut(gains), tile).clamp_(min=0).mul_(tile.cut(lists.mask)[:, None, :]))

    losses = _logistic(lists, weights)
    return reduce(losses / _pair_count(lists) if normalize else losses, reduction)


def _logistic(lists: Sorted, weights: Callable[[Tile], Tensor]) -> Tensor:
    def term(scores: Tensor, tile: Tile) -> Tensor:
        return (softplus(_gaps(-scores, tile)) * weights(tile)).sum((-2, -1))

    return lists.total(term, lists.above_lowest)


def _gaps(values: Tensor, tile: Tile) -> Tensor:
    return values[..., tile.rows, None] - values[..., None, :]


def _pair_count(lists: Sorted) -> Tensor:
    """Each document pairs with all that stand before its grade's first."""
    above = lists.counts.cumsum(-1) - lists.counts
    starts_grade = lists.labels != lists.labels.roll(1, -1)
    return (lists.counts * (above * starts_grade).cummax(-1).values).sum(-1).clamp(min=1)
