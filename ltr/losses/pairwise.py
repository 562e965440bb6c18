"""Logistic losses over the pairs in which document i has a higher label than document j."""

from collections.abc import Callable
from typing import Any

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import softplus

from ltr.batching.batches import Padded
from ltr.config.losses import Loss
from ltr.losses.gains import discount, normalized_gains
from ltr.losses.lists import Lists, Reduction, reduce
from ltr.losses.partial_order import preferences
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
    """`sum_ij log(1 + exp(s_j - s_i))` (Burges et al. 2005). `normalize` divides by the number of pairs.

    >>> ranknet(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(9.3657)
    """
    lists = Sorted(Lists.of(scores, labels, mask, keep))

    def weights(tile: Tile) -> Tensor:
        counts, labels = tile.select(lists.counts), tile.select(lists.labels)
        return _pairwise_diffs(labels, tile).gt_(0).mul_(counts[:, None, :]).mul_(counts[:, tile.rows, None])

    return reduce(_logistic_loss(lists, weights, normalize), reduction)


def lambdarank(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    normalize: bool = False,
    reduction: Reduction = "mean",
) -> Tensor:
    """`ranknet`, with each pair weighted by the change in NDCG if the two swapped ranks (Burges 2010).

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
    """NDCG-Loss2++ (Wang et al. 2018), with natural logs. `normalize` divides by the number of pairs.

    Each `ranknet` pair has weight `(G_i - G_j) (|D(r_i) - D(r_j)| + mu (D(d) - D(d + 1)))`, where G is the
    gain divided by the ideal DCG, D the discount, r the rank and `d = |r_i - r_j|`. `mu=0` gives LambdaRank.

    >>> lambdaloss(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(8.5711)
    """
    lists = Sorted(Lists.of(scores, labels, mask))
    gains = normalized_gains(lists.labels)
    # Tied scores rank the lower label first, so that the loss does not depend on the input order.
    ascending = lists.scores.detach().where(lists.mask, -torch.inf).argsort(dim=-1, stable=True)
    ranks = (labels.shape[-1] - ascending.argsort(-1)).to(gains.dtype)
    discounts = discount(ranks)
    deltas = discount(torch.arange(labels.shape[-1] + 1, device=gains.device, dtype=gains.dtype).clamp(min=1))
    deltas = mu * (deltas[:-1] - deltas[1:])

    def weights(tile: Tile) -> Tensor:
        discount_diffs = _pairwise_diffs(tile.select(discounts), tile).abs_()
        if mu:
            distances = _pairwise_diffs(tile.select(ranks).int(), tile).abs_()
            discount_diffs += deltas.index_select(0, distances.flatten()).view_as(discount_diffs)
        gain_diffs = _pairwise_diffs(tile.select(gains), tile).clamp_(min=0)
        return discount_diffs.mul_(gain_diffs.mul_(tile.select(lists.mask)[:, None, :]))

    return reduce(_logistic_loss(lists, weights, normalize), reduction)


def _logistic_loss(lists: Sorted, weights: Callable[[Tile], Tensor], normalize: bool) -> Tensor:
    def tile_loss(scores: Tensor, tile: Tile) -> Tensor:
        return (softplus(_pairwise_diffs(-scores, tile)) * weights(tile)).sum((-2, -1))

    # Documents with the list's lowest label win no pair, so their rows are skipped.
    lowest = lists.labels.gather(-1, (lists.mask.sum(-1, keepdim=True) - 1).clamp(min=0))
    losses = lists.sum_tiles(tile_loss, lists.mask & (lists.labels > lowest))
    return losses / _pair_count(lists) if normalize else losses


def _pairwise_diffs(values: Tensor, tile: Tile) -> Tensor:
    return values[..., tile.rows, None] - values[..., None, :]


def _pair_count(lists: Sorted) -> Tensor:
    """The number of pairs per list. Each document pairs with all those sorted before its grade."""
    preceding = lists.counts.cumsum(-1) - lists.counts
    is_grade_start = lists.labels != lists.labels.roll(1, -1)
    return (lists.counts * (preceding * is_grade_start).cummax(-1).values).sum(-1).clamp(min=1)


class RankNet(Loss):
    normalize: bool = True
    """Divide by the number of pairs."""

    function, inputs, supports = ranknet, ("keep",), ("grades", "clicks", "preferences")

    def __call__(self, scores: Tensor, lists: Padded) -> Any:
        if not lists.pairs:
            return super().__call__(scores, lists)
        return preferences(scores, *lists.pairs, together=False, normalize=self.normalize, reduction="none")


class LambdaRank(Loss):
    normalize: bool = False
    """Divide by the number of pairs, although the pairs' weights are already over the ideal DCG."""

    function, follows_gain = lambdarank, True


class LambdaLoss(LambdaRank):
    mu: NonNegativeFloat = 10.0
    """The weight of the term for near ranks. 0 gives LambdaRank."""

    function = lambdaloss
