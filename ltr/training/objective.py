"""What training minimises: the configured losses, plus the contrastive term."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ltr import losses
from ltr.config.losses import Loss, OwnLoss
from ltr.data.batching import Batch, Padded
from ltr.errors import InputError, RunError
from ltr.training.contrast import Contrast

_TARGET_OPTIONS = ("target", "label_temperature", "smoothing")


@dataclass(frozen=True)
class Terms:
    """One forward pass. The scalars are weighted so that those of an update add up to its mean."""

    loss: Tensor
    top_one_kl: Tensor
    supcon: Tensor
    by_list: Tensor


class Objective(nn.Module):
    def __init__(self, config: Loss, hidden_width: int, top_label: float) -> None:
        super().__init__()
        self.terms = [_Term(term, top_label) for term in config.terms]
        arguments = {} if isinstance(config, OwnLoss) else config.arguments()
        self.target = {key: value for key, value in arguments.items() if key in _TARGET_OPTIONS}
        supcon = config.supcon
        self.contrast = Contrast(supcon, hidden_width) if supcon and supcon.weight else None

    def forward(self, scores: Tensor, hidden: Tensor, batch: Batch) -> Terms:
        """Each member is held to the loss on its own."""
        each, kl = [], []
        for group in batch.groups:
            padded = group.take(scores, dim=1)
            each.append(torch.stack([term(padded, group) for term in self.terms]).sum(0).mean(0))
            lists = padded.detach().mean(0), group.labels, group.mask
            kl.append(losses.top_one_kl(*lists, **self.target, keep=group.keep, reduction="none"))
        by_list, shares = torch.cat(each), torch.cat([group.shares for group in batch.groups])
        loss, contrast = by_list @ shares, shares.new_zeros(())
        if self.contrast:
            contrast = self.contrast(hidden, batch)
            loss = loss + self.contrast.config.weight * contrast
        return Terms(loss, torch.cat(kl) @ shares, contrast.detach(), by_list.detach())


class _Term:
    """One weighted loss, from scores `[members, lists, docs]` to values `[members, lists]`."""

    def __init__(self, config: Loss, top_label: float) -> None:
        self.config, self.arguments = config, config.arguments()
        self.function = _imported(config) if isinstance(config, OwnLoss) else getattr(losses, config.name)
        takes = inspect.signature(self.function).parameters
        self.of_group = [name for name in ("keep", "lottery") if name in takes]
        offered = {"reduction": "none", "top_label": top_label if top_label > 0 else 1.0}
        self.arguments = {name: value for name, value in offered.items() if name in takes} | self.arguments

    def __call__(self, scores: Tensor, group: Padded) -> Tensor:
        arguments = self.arguments | {name: getattr(group, name) for name in self.of_group}
        if group.preferences:
            together, normalize = self.config.name == "listmle", arguments["normalize"]
            values = losses.preferences(
                scores, *group.preferences, together=together, normalize=normalize, reduction="none"
            )
        elif isinstance(self.config, OwnLoss):
            values = torch.stack([self._own(member, group, arguments) for member in scores])
        else:
            values = self.function(scores, group.labels, group.mask, **arguments)
        return self.config.weight * values

    def _own(self, scores: Tensor, group: Padded, arguments: dict[str, object]) -> Tensor:
        try:
            values = self.function(scores, group.labels * group.mask, group.mask, **arguments)
        except Exception as error:
            place = inspect.trace()[min(1, len(inspect.trace()) - 1)]
            raise RunError(
                f"{place.filename}:{place.lineno}: {self.config.name} raised {error!r}."
            ) from error
        if not (isinstance(values, Tensor) and values.requires_grad and values.shape in ((), (len(scores),))):
            raise InputError(
                f"loss.name: {self.config.name} must return a tensor computed from the scores, "
                "with one value for each list or their mean."
            )
        return values.float().expand(len(scores))


def _imported(config: OwnLoss) -> Callable[..., Tensor]:
    try:
        function: Callable[..., Tensor] = pkgutil.resolve_name(config.name)
        inspect.signature(function).bind_partial(None, None, None, **config.arguments())
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"loss.name: cannot use {config.name}: {error}. It must be a function of (scores, labels, mask) "
            "in a module that is installed, beside the config or in the working folder."
        ) from None
    return function


def click_loss(logits: Tensor, batch: Batch) -> Tensor:
    """How badly the logits explain where in each list the clicks fell."""
    each = (
        losses.listnet(
            group.take(logits), group.labels, group.mask, target="ndcg", keep=group.keep, reduction="none"
        )
        @ group.shares
        for group in batch.groups
    )
    return torch.stack(list(each)).sum()


def best_constant(config: Loss, labels: np.ndarray, top_label: float) -> float:
    """The score that the first pointwise loss likes best for all rows. Other losses do not care."""
    for term in config.terms:
        if term.name == "mse":
            return float(labels.mean())
        if term.name == "bce":
            rate = (labels.clip(0).mean() / max(top_label, 1e-9)).clip(1e-4, 1 - 1e-4)
            return float(np.log(rate / (1 - rate)))
    return 0.0
