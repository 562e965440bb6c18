"""Plackett-Luce likelihoods when only part of the order is known."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ltr.losses.lists import Reduction, reduce

_BISECTION_STEPS = 10
_GRID_START, _GRID_STEP, _GRID_POINTS = -3.6, 0.125, 49


def preferences(
    scores: Tensor,
    pairs: Tensor,
    counts: Tensor | None = None,
    *,
    together: bool = True,
    normalize: bool = False,
    reduction: Reduction = "mean",
) -> Tensor:
    """Softmax loss of each winner w against its losers l: `C log(1 + sum_l c_l / C exp(s_l - s_w))`.

    `pairs` is `[pairs, 3]`, distinct rows of (list, winner, loser) indices. `counts` is `[pairs]`, the weight
    c of each pair, and C is a winner's largest c. With `together=False` each pair is its own term, as in
    Bradley-Terry and RankNet. `normalize` divides by the number of terms.

    >>> order = torch.tensor([[0, 1, 3], [0, 1, 0], [0, 1, 2], [0, 3, 0], [0, 3, 2], [0, 0, 2]])
    >>> preferences(torch.tensor([[2, -1, 0.5, 0]]), order)  # Every pair of a total order gives ListMLE.
    tensor(5.8501)
    """
    flat = scores.to(torch.promote_types(scores.dtype, torch.float32)).flatten(-2)
    lists, width = pairs[:, 0], scores.shape[-1]
    winners, losers = lists * width + pairs[:, 1], lists * width + pairs[:, 2]
    counts = flat.new_ones(len(pairs)) if counts is None else counts.to(flat.dtype)
    margins = flat.index_select(-1, losers) - flat.index_select(-1, winners)
    if together:
        max_counts = flat.new_zeros(flat.shape[-1]).scatter_reduce_(0, winners, counts, "amax")
        margins = margins + (counts / max_counts[winners]).log()
        peak = torch.zeros_like(flat).scatter_reduce(-1, winners.expand_as(margins), margins.detach(), "amax")
        sums = (-peak).exp().index_add(-1, winners, (margins - peak.index_select(-1, winners)).exp())
        per_winner, num_terms = max_counts * (peak + sums.log()), (max_counts > 0).to(flat.dtype)
    else:
        per_winner = torch.zeros_like(flat).index_add(-1, winners, counts * softplus(margins))
        num_terms = flat.new_zeros(flat.shape[-1]).index_add_(0, winners, torch.ones_like(counts))
    losses = per_winner.view(scores.shape).sum(-1)
    return reduce(losses / num_terms.view(-1, width).sum(-1).clamp(min=1) if normalize else losses, reduction)


def partial_order_nll(sorted_scores: Tensor, labels: Tensor, counts: Tensor, included: Tensor) -> Tensor:
    """`-sum log P(A before B)` over grades, where A is a grade's documents and B all those of lower grades.

    Inputs are `[lists, docs]` by ascending label, padding last. `included` marks the grades to sum over.
    With `d_a = s_a - logsumexp(s_B)`, `P = integral of exp(v - e^v) prod_a (1 - exp(-exp(v + d_a))) dv`.
    """
    indices = torch.arange(labels.shape[-1], device=labels.device)
    grade_starts = (indices * (labels != labels.roll(1, -1))).cummax(-1).values
    log_cumsum = (sorted_scores + counts.clamp(min=1).log()).logcumsumexp(-1)
    margins = sorted_scores - log_cumsum.gather(-1, (grade_starts - 1).clamp(min=0).expand_as(sorted_scores))

    lists, docs = (included & (grade_starts > 0)).nonzero(as_tuple=True)
    is_first = grade_starts[lists, docs] == docs
    grade_ids = is_first.cumsum(0) - 1
    margins, weights = margins[..., lists, docs, None], counts[lists, docs, None]
    shape = (*margins.shape[:-2], len(lists[is_first]))

    def sum_by_grade(values: Tensor) -> Tensor:
        return values.new_zeros(*shape, values.shape[-1]).index_add(-2, grade_ids, values * weights)

    with torch.no_grad():  # The integrand has one peak, between 0 and log(1 + |A|). Find it by bisection.
        peaks = step = sum_by_grade(torch.ones_like(margins)).log1p() / 2
        for _ in range(_BISECTION_STEPS):
            rates = (peaks.index_select(-2, grade_ids) + margins).clamp(-15, 4).exp()
            step = step / 2
            peaks = peaks + step * (1 - peaks.exp() + sum_by_grade(rates / rates.expm1())).sign()

    # The trapezoidal rule uses a grid that is dense at the peak, where most of the mass is.
    grid = _GRID_START + _GRID_STEP * torch.arange(_GRID_POINTS, dtype=margins.dtype, device=margins.device)
    points = peaks + (-peaks / 2).exp() * grid.sinh()
    log_widths = -peaks / 2 + (_GRID_STEP * grid.cosh()).log()
    shifted = points.index_select(-2, grade_ids) + margins
    # For very negative x the exponentials underflow, so use log(1 - exp(-exp(x))) ~= x there.
    clamped = shifted.clamp(min=-20)
    log_factors = (-(-clamped.clamp(max=4).exp()).expm1()).log() + (shifted - clamped)
    log_p = (sum_by_grade(log_factors) + points - points.exp() + log_widths).logsumexp(-1)
    return sorted_scores.new_zeros(sorted_scores.shape[:-1]).index_add(-1, lists[is_first], -log_p)
