"""What training minimises: the configured loss, plus the contrastive term."""

import inspect
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ltr import losses
from ltr.config import LossConfig, SupConConfig
from ltr.data.batching import Batch, Padded
from ltr.models.dense import Dense

_TARGET_OPTIONS = ("target", "label_temperature", "smoothing")


@dataclass(frozen=True)
class Terms:
    """One forward pass. The scalars are weighted so that those of an update add up to its mean."""

    loss: Tensor
    top_one_kl: Tensor
    supcon: Tensor
    by_list: Tensor


class Objective(nn.Module):
    def __init__(self, config: LossConfig, hidden_width: int) -> None:
        super().__init__()
        self.function = getattr(losses, config.name)
        self.arguments = config.arguments()
        self.extras = {"keep", "lottery"} & inspect.signature(self.function).parameters.keys()
        self.target = {key: value for key, value in self.arguments.items() if key in _TARGET_OPTIONS}
        self.contrast = (
            Contrast(config.supcon, hidden_width) if config.supcon and config.supcon.weight else None
        )

    def forward(self, scores: Tensor, hidden: Tensor, batch: Batch) -> Terms:
        """Each member is held to the loss on its own."""
        each, kl = [], []
        for group in batch.groups:
            padded = group.take(scores, dim=1)
            extras = {name: getattr(group, name) for name in self.extras}
            each.append(
                self.function(padded, group.labels, group.mask, **self.arguments, **extras, reduction="none")
            )
            kl.append(
                losses.top_one_kl(
                    padded.detach(),
                    group.labels,
                    group.mask,
                    **self.target,
                    keep=group.keep,
                    reduction="none",
                )
            )
        shares = torch.cat([group.shares for group in batch.groups])
        by_list = torch.cat(each, -1).mean(0)
        loss, contrast = by_list @ shares, shares.new_zeros(())
        if self.contrast:
            contrast = self.contrast(hidden, batch)
            loss = loss + self.contrast.config.weight * contrast
        return Terms(loss, torch.cat(kl, -1).mean(0) @ shares, contrast.detach(), by_list.detach())


class Contrast(nn.Module):
    """SupCon on a projection of the last hidden layer. The queue is part of the resume state."""

    queue: Tensor
    queue_labels: Tensor

    def __init__(self, config: SupConConfig, hidden_width: int) -> None:
        super().__init__()
        self.config = config
        self.head = Dense(hidden_width, config.dimensions)
        size = config.memory if config.scope == "memory" else 0
        self.register_buffer("queue", torch.zeros(size, config.dimensions))
        self.register_buffer("queue_labels", torch.full((size,), torch.nan))  # NaN marks a free slot.

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        embeddings = self.head(hidden)
        if self.config.scope == "query":
            return torch.stack([self._within_lists(embeddings, group) for group in batch.groups]).sum()

        labels, lottery = batch.labels, batch.lottery
        embeddings = torch.cat([embeddings[: len(labels)].float(), self.queue])
        labels = torch.cat([labels, self.queue_labels])
        anchors = _draw(lottery, -(-len(batch.lists) // 8) * self.config.anchors)
        loss = self._loss(embeddings[None], labels[None], ~labels.isnan()[None], anchors[None])
        if size := len(self.queue):
            # A quarter of the queue at most, so that it always spans several batches.
            newest = _draw(lottery, -(-size // 4))
            self.queue = torch.cat([embeddings.detach()[newest], self.queue])[:size]
            self.queue_labels = torch.cat([labels[newest], self.queue_labels])[:size]
        return loss[0] * sum(group.shares.sum() for group in batch.groups)

    def _within_lists(self, embeddings: Tensor, group: Padded) -> Tensor:
        anchors = _draw(group.lottery.where(group.mask, -1), self.config.anchors)
        return self._loss(group.take(embeddings), group.labels, group.mask, anchors) @ group.shares

    def _loss(self, embeddings: Tensor, labels: Tensor, mask: Tensor, anchors: Tensor) -> Tensor:
        options = {"temperature": self.config.temperature, "tolerance": self.config.tolerance}
        return losses.supcon(embeddings, labels, mask, **options, anchors=anchors, reduction="none")


def _draw(lottery: Tensor, count: int) -> Tensor:
    return lottery.topk(min(count, lottery.shape[-1]), sorted=False).indices
