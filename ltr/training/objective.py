"""What training minimises: the configured losses, plus SupCon and the click model's loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ltr import losses
from ltr.batching.batches import Batch
from ltr.config.losses import Loss, TopOne
from ltr.training.supcon import SupCon


@dataclass(frozen=True)
class Terms:
    """One forward pass. The scalars are weighted so that those of an update add up to its mean."""

    loss: Tensor
    top_one_kl: Tensor
    supcon: Tensor
    by_list: Tensor


class Objective(nn.Module):
    def __init__(self, loss: Loss, hidden_width: int) -> None:
        super().__init__()
        self.terms = loss.terms
        options = loss.options if isinstance(loss, TopOne) else {}
        self.target = {key: value for key, value in options.items() if key in TopOne.model_fields}
        self.supcon = SupCon(loss.supcon, hidden_width) if loss.supcon and loss.supcon.weight else None

    def forward(self, scores: Tensor, hidden: Tensor, batch: Batch, with_kl: bool = True) -> Terms:
        """`scores` is `[members, rows]`, and each member has its own loss. `hidden` is the backbone's."""
        each, kl = [], []
        for group in batch.groups:
            padded = group.take(scores, dim=1)
            weighted = [
                term.weight * term(padded, group.as_grades if term.exponentiates else group)
                for term in self.terms
            ]
            each.append(sum(weighted[1:], weighted[0]).mean(0))
            if not with_kl:
                continue
            lists = padded.detach().mean(0), group.as_grades.labels, group.mask
            kl.append(losses.top_one_kl(*lists, **self.target, keep=group.keep, reduction="none"))
        by_list, weights = torch.cat(each), torch.cat([group.weights for group in batch.groups])
        loss, supcon = by_list @ weights, weights.new_zeros(())
        if self.supcon:
            supcon = self.supcon(hidden, batch)
            loss = loss + self.supcon.config.weight * supcon
        return Terms(
            loss, torch.cat(kl) @ weights if kl else weights.new_zeros(()), supcon.detach(), by_list.detach()
        )


def click_loss(logits: Tensor, batch: Batch) -> Tensor:
    """How badly each row's logit explains where in its list the clicks fell."""
    totals = []
    for group in batch.groups:
        lists = group.take(logits), group.as_grades.labels, group.mask
        by_list = losses.listnet(*lists, target="ndcg", keep=group.keep, reduction="none")
        totals.append(by_list @ group.weights)
    return torch.stack(totals).sum()
