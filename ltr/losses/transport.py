"""The optimal transport cost between the score distribution and the label distribution."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from ltr.config.losses import Loss
from ltr.losses.gains import relative_gains
from ltr.losses.lists import Lists, Reduction, check_choice, mask_logits, reduce
from ltr.losses.tiles import Sorted, Tile
from ltr.losses.top_one import target_distribution

_MAX_EXPONENT = 600  # exp(-600) does not underflow in float64.


def wassrank(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    target: Literal["softmax", "gain", "label"] = "gain",
    label_temperature: float = 1.0,
    penalty: float = 1.0,
    same_grade: float = 0.02,
    regularization: float = 0.2,
    iterations: int = 20,
    reduction: Reduction = "mean",
) -> Tensor:
    """Optimal transport from `softmax(scores)` to a target distribution (Yu et al. 2019).

    `target` and `label_temperature` are those of `listnet`. The paper's target is "softmax", which on a list
    with few relevant documents is so flat that the loss hardly depends on their ranks.

    Moving mass costs the difference in gain, divided by the list's largest gain, plus `penalty` between a
    relevant and an irrelevant document. Between equal labels it costs `same_grade`. The loss is the plan's
    cost after `iterations` Sinkhorn steps, with entropy weight `regularization`.

    >>> import torch
    >>> wassrank(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]), target="softmax")
    tensor(0.7067)
    """
    if max(1 + penalty, same_grade) > _MAX_EXPONENT * regularization:
        raise ValueError(f"regularization must be at least the largest cost divided by {_MAX_EXPONENT}.")
    check_choice("target", target, ("softmax", "gain", "label"))
    lists = Sorted(Lists.of(scores, labels, mask))
    all_gains = relative_gains(lists.labels).double()

    def tile_loss(scores: Tensor, tile: Tile) -> Tensor:
        mask, labels, gains = tile.select(lists.mask), tile.select(lists.labels), tile.select(all_gains)
        relevance_differs = (labels[..., None] > 0) != (labels[:, None, :] > 0)
        costs = (gains[..., None] - gains[:, None, :]).abs_().add_(relevance_differs, alpha=penalty)
        costs.masked_fill_(labels[..., None] == labels[:, None, :], same_grade).diagonal(0, 1, 2).zero_()
        kernel = (costs / -regularization).exp_()

        # Lists are the batch dimension, so that all ensemble members share one kernel.
        member_scores = scores.reshape(-1, *mask.shape).transpose(0, 1).double()
        log_source = mask_logits(member_scores, mask[:, None]).log_softmax(-1)
        wanted = target_distribution(Lists.of(gains, labels, mask), target, label_temperature, 0)
        log_target = mask_logits(wanted.log(), wanted > 0).log_softmax(-1)[:, None]
        log_u = log_source  # log_u and log_v are the dual potentials, in log space to avoid underflow.
        for _ in range(iterations):
            log_v = log_target - _log_matmul(log_u, kernel)
            log_u = log_source - _log_matmul(log_v, kernel)
        shift = log_v.detach().amax(-1, keepdim=True)
        plan_cost = ((log_u + shift).exp() * ((log_v - shift).exp() @ (kernel * costs))).sum(-1)
        return plan_cost.T.reshape(scores.shape[:-1]) * (labels > 0).any(-1)

    return reduce(lists.sum_tiles(tile_loss), reduction)


def _log_matmul(potentials: Tensor, kernel: Tensor) -> Tensor:
    """`logsumexp_j(potential_j + log kernel_ij)` as a matmul, shifted by the max to avoid underflow."""
    shift = potentials.detach().amax(-1, keepdim=True)
    return ((potentials - shift).exp() @ kernel).log() + shift


class WassRank(Loss):
    target: Literal["softmax", "gain", "label"] = "gain"
    """In proportion to `exp(y)`, `2^y - 1` or `y`."""
    label_temperature: PositiveFloat = 1.0
    """Above 1 flattens the target, below 1 sharpens it."""
    penalty: float = Field(default=1.0, ge=0, le=2)
    """Added to the cost between a relevant document and another. Gains cost at most 1."""
    same_grade: float = Field(default=0.02, ge=0, le=1)
    """The cost within a grade."""
    regularization: float = Field(default=0.2, ge=0.005)
    """The weight of the plan's entropy."""
    iterations: PositiveInt = 20
    """Of Sinkhorn's method."""

    function, max_docs = wassrank, 256

    @model_validator(mode="before")
    @classmethod
    def _as_stored(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A run's config has every key. One that lacks just these two is of a run that used the softmax."""
        is_earlier = cls.model_fields.keys() - values.keys() == {"target", "label_temperature"}
        return values | {"target": "softmax"} if is_earlier else values
