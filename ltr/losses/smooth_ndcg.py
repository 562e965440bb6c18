"""Differentiable approximations of -NDCG. A perfect ranking nears -1, and a list with no gain gives 0."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from ltr.config.losses import Loss
from ltr.losses.gains import discount, normalized_gains
from ltr.losses.lists import Lists, Reduction, mask_logits, reduce
from ltr.losses.sinkhorn import doubly_stochastic_form
from ltr.losses.tiles import Sorted, Tile

_MIN_LOG_WEIGHT = -50.0  # Smaller weights are negligible, and would become slow denormal floats.


def approx_ndcg(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    temperature: float = 1.0,
    reduction: Reduction = "mean",
) -> Tensor:
    """NDCG with the rank of i smoothed to `1 + sum_j sigmoid((s_j - s_i) / temperature)` (Qin et al. 2010).

    >>> approx_ndcg(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(-0.5965)
    """
    lists = Sorted(Lists.of(scores, labels, mask))
    gains = normalized_gains(lists.labels)

    def tile_loss(scores: Tensor, tile: Tile) -> Tensor:
        scaled = scores / temperature
        masked = mask_logits(scaled, tile.select(lists.mask))
        ranks = 0.5 + (masked[..., None, :] - scaled[..., tile.rows, None]).sigmoid_().sum(-1)
        return -(tile.select(gains)[:, tile.rows] * discount(ranks)).sum(-1)

    return reduce(lists.sum_tiles(tile_loss, lists.labels > 0), reduction)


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

    Rank r gives document j the weight `softmax_j(((n + 1 - 2r) s_j - sum_k |s_j - s_k|) / temperature)`.
    Then `iterations` Sinkhorn steps rescale the columns and the rows, in turn, to sum to 1.

    >>> neural_ndcg(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(-0.6083)
    """
    lists = Sorted(Lists.of(scores, labels, mask))
    gains = normalized_gains(lists.labels)

    def tile_loss(scores: Tensor, tile: Tile) -> Tensor:
        mask = tile.select(lists.mask)
        marginals, size = mask.to(scores.dtype), mask.sum(-1, keepdim=True)
        scores = (scores - scores[..., :1]) / temperature
        abs_diff_sums = ((scores[..., None] - scores[..., None, :]).abs() * marginals[:, None, :]).sum(-1)
        ranks = torch.arange(1, tile.width + 1, device=mask.device)
        factors = size + 1 - 2 * ranks
        logits = factors[..., None] * scores[..., None, :] + mask_logits(-abs_diff_sums, mask)[..., None, :]
        weights = logits.log_softmax(-1).clamp(min=_MIN_LOG_WEIGHT).exp()
        discounts = discount(ranks.to(weights.dtype))
        return -doubly_stochastic_form(weights, discounts, tile.select(gains), marginals, iterations)

    return reduce(lists.sum_tiles(tile_loss), reduction)


class ApproxNDCG(Loss):
    temperature: PositiveFloat = 1.0
    """Divides the scores. Lower is closer to NDCG, and steeper."""

    function, follows_gain = approx_ndcg, True


class NeuralNDCG(ApproxNDCG):
    iterations: PositiveInt = 50
    """Of Sinkhorn's scaling."""

    function, max_docs = neural_ndcg, 256
