"""The cost of moving the scores' distribution onto the labels'."""

from torch import Tensor

from ltr.losses.gains import relative_gains
from ltr.losses.lists import Lists, Reduction, hide, reduce
from ltr.losses.tiles import Sorted, Tile

_LARGEST_EXPONENT = 600  # exp(-600) is still an ordinary float64.


def wassrank(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    penalty: float = 1.0,
    same_grade: float = 0.02,
    regularization: float = 0.2,
    iterations: int = 20,
    reduction: Reduction = "mean",
) -> Tensor:
    """Optimal transport from `softmax(scores)` to `softmax(labels)` (Yu et al. 2019).

    Moving mass costs the difference in gain, over the list's largest gain, plus `penalty` between a
    relevant document and another. Within a grade it costs `same_grade`. The value is the cost of the plan
    after `iterations` of Sinkhorn's method, whose entropy term has the weight `regularization`.

    >>> import torch
    >>> wassrank(torch.tensor([[2, -1, 0.5, 0]]), torch.tensor([[1, 3, 0, 2]]))
    tensor(0.7067)
    """
    if max(1 + penalty, same_grade) > _LARGEST_EXPONENT * regularization:
        raise ValueError(f"regularization must be at least the largest cost over {_LARGEST_EXPONENT}.")
    lists = Sorted(Lists.of(scores, labels, mask))
    all_gains = relative_gains(lists.labels).double()

    def term(scores: Tensor, tile: Tile) -> Tensor:
        real, labels, gains = tile.cut(lists.mask), tile.cut(lists.labels), tile.cut(all_gains)
        crosses = (labels[..., None] > 0) != (labels[:, None, :] > 0)
        costs = (gains[..., None] - gains[:, None, :]).abs_().add_(crosses, alpha=penalty)
        costs.masked_fill_(labels[..., None] == labels[:, None, :], same_grade).diagonal(0, 1, 2).zero_()
        kernel = (costs / -regularization).exp_()

        # The lists lead, so that all copies of the scores share one kernel.
        copies = scores.reshape(-1, *real.shape).transpose(0, 1).double()
        source = hide(copies, real[:, None]).log_softmax(-1)
        target = hide(labels.double(), real).log_softmax(-1)[:, None]
        giving = source
        for _ in range(iterations):
            taking = target - _log_product(giving, kernel)
            giving = source - _log_product(taking, kernel)
        peak = taking.detach().amax(-1, keepdim=True)
        moved = ((giving + peak).exp() * ((taking - peak).exp() @ (kernel * costs))).sum(-1)
        return moved.T.reshape(scores.shape[:-1]) * (labels > 0).any(-1)

    return reduce(lists.total(term), reduction)


def _log_product(potentials: Tensor, kernel: Tensor) -> Tensor:
    """`logsumexp_j(potential_j + log kernel_ij)` as one matrix product. Its largest term cannot vanish."""
    peak = potentials.detach().amax(-1, keepdim=True)
    return ((potentials - peak).exp() @ kernel).log() + peak
