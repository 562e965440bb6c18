"""Plackett-Luce likelihoods when only part of the order is known."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ltr.losses.lists import Reduction, reduce

_HALVINGS = 10
_GRID_FROM, _GRID_STEP, _GRID_POINTS = -3.6, 0.125, 49


def preferences(
    scores: Tensor,
    pairs: Tensor,
    counts: Tensor | None = None,
    *,
    together: bool = True,
    normalize: bool = False,
    reduction: Reduction = "mean",
) -> Tensor:
    """Each winner w competes against those it is known to beat: `C log(1 + sum_l c_l / C exp(s_l - s_w))`.

    `pairs` holds distinct rows of (list, winner, loser), `counts` the c of each, and C is a winner's largest
    count. With `together` off, each pair competes alone, as in Bradley-Terry and RankNet.

    >>> order = torch.tensor([[0, 1, 3], [0, 1, 0], [0, 1, 2], [0, 3, 0], [0, 3, 2], [0, 0, 2]])
    >>> preferences(torch.tensor([[2, -1, 0.5, 0]]), order)  # Every pair of a total order gives ListMLE.
    tensor(5.8501)
    """
    flat = scores.to(torch.promote_types(scores.dtype, torch.float32)).flatten(-2)
    lists, width = pairs[:, 0], scores.shape[-1]
    winners, losers = lists * width + pairs[:, 1], lists * width + pairs[:, 2]
    counts = flat.new_ones(len(pairs)) if counts is None else counts.to(flat.dtype)
    leads = flat.index_select(-1, losers) - flat.index_select(-1, winners)
    nothing = flat.new_zeros(flat.shape)
    if together:
        most = flat.new_zeros(flat.shape[-1]).scatter_reduce_(0, winners, counts, "amax")
        leads = leads + (counts / most[winners]).log()
        peaks = nothing.scatter_reduce(-1, winners.expand_as(leads), leads.detach(), "amax")
        sums = (-peaks).exp().index_add(-1, winners, (leads - peaks.index_select(-1, winners)).exp())
        each, contests = most * (peaks + sums.log()), (most > 0).to(flat.dtype)
    else:
        each = nothing.index_add(-1, winners, counts * softplus(leads))
        contests = flat.new_zeros(flat.shape[-1]).index_add_(0, winners, torch.ones_like(counts))
    losses = each.view(scores.shape).sum(-1)
    return reduce(losses / contests.view(-1, width).sum(-1).clamp(min=1) if normalize else losses, reduction)


def grades_in_order(rising: Tensor, labels: Tensor, counts: Tensor, counted: Tensor) -> Tensor:
    """`-sum log P(A before B)` over each grade's documents A and all lower ones B.

    Lists run worst first with padding last. `counted` marks the documents of the grades to sum over.
    With `d_a = s_a - logsumexp(s_B)`, `P = integral of exp(v - e^v) prod_a (1 - exp(-exp(v + d_a))) dv`.
    """
    places = torch.arange(labels.shape[-1], device=labels.device)
    firsts = (places * (labels != labels.roll(1, -1))).cummax(-1).values  # Where each one's grade starts.
    below = (rising + counts.clamp(min=1).log()).logcumsumexp(-1)
    leads = rising - below.gather(-1, (firsts - 1).clamp(min=0).expand_as(rising))

    lists, docs = (counted & (firsts > 0)).nonzero(as_tuple=True)
    opens = firsts[lists, docs] == docs
    grades = opens.cumsum(0) - 1
    leads, weights = leads[..., lists, docs, None], counts[lists, docs, None]
    nothing = leads.new_zeros(*leads.shape[:-2], len(lists[opens]), 1)

    def by_grade(values: Tensor) -> Tensor:
        blank = nothing.expand(*nothing.shape[:-1], values.shape[-1])
        return blank.index_add(-2, grades, values * weights)

    with torch.no_grad():  # The integrand has one peak, between 0 and log(1 + |A|). Find it by bisection.
        peaks = reach = by_grade(torch.ones_like(leads)).log1p() / 2
        for _ in range(_HALVINGS):
            rates = (peaks.index_select(-2, grades) + leads).clamp(-15, 4).exp()
            reach = reach / 2
            peaks = peaks + reach * (1 - peaks.exp() + by_grade(rates / rates.expm1())).sign()

    # Trapezoids on a grid that is fine at the peak and widens towards the tails.
    grid = _GRID_FROM + _GRID_STEP * torch.arange(_GRID_POINTS, dtype=leads.dtype, device=leads.device)
    points = peaks + (-peaks / 2).exp() * grid.sinh()
    log_widths = -peaks / 2 + (_GRID_STEP * grid.cosh()).log()
    shifted = points.index_select(-2, grades) + leads
    # Far below 0 the logarithm is `shifted` itself, where the exponentials would underflow.
    held = shifted.clamp(min=-20)
    log_chances = (-(-held.clamp(max=4).exp()).expm1()).log() + (shifted - held)
    log_p = (by_grade(log_chances) + points - points.exp() + log_widths).logsumexp(-1)
    return rising.new_zeros(rising.shape[:-1]).index_add(-1, lists[opens], -log_p)
