"""SupCon on a projection of the last hidden layer."""

import torch
from torch import Tensor, nn

from ltr.config import SupConConfig
from ltr.data.batching import Batch, Padded
from ltr.losses import supcon
from ltr.models.dense import Dense


class Contrast(nn.Module):
    """The queue is part of the resume state."""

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

        # Each real cell goes to its row. Padding goes to a spare row at the end, which is dropped.
        rows = int(batch.lengths.sum())
        labels, lottery = hidden.new_empty(2, rows + 1, dtype=torch.float32)
        for group in batch.groups:
            places = group.index.where(group.mask, rows)
            labels[places], lottery[places] = group.labels, group.lottery
        embeddings = torch.cat([embeddings[:rows].float(), self.queue])
        labels, lottery = torch.cat([labels[:rows], self.queue_labels]), lottery[:rows]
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
        temperature, tolerance = self.config.temperature, self.config.tolerance
        return supcon(
            embeddings,
            labels,
            mask,
            temperature=temperature,
            tolerance=tolerance,
            anchors=anchors,
            reduction="none",
        )


def _draw(lottery: Tensor, count: int) -> Tensor:
    return lottery.topk(min(count, lottery.shape[-1]), sorted=False).indices
