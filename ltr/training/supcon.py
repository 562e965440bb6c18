"""SupCon on a projection of the last hidden layer."""

import torch
from torch import Tensor, nn

from ltr.batching.batches import Batch, Padded
from ltr.config import SupConConfig
from ltr.losses import supcon
from ltr.models.dense import Dense


class SupCon(nn.Module):
    """The queue is part of the resume state."""

    queue: Tensor
    queue_labels: Tensor

    def __init__(self, config: SupConConfig, hidden_width: int) -> None:
        super().__init__()
        self.config = config
        self.head = Dense(hidden_width, config.dimensions)
        size = config.memory if config.scope == "memory" else 0
        self.register_buffer("queue", torch.zeros(size, config.dimensions))
        self.register_buffer("queue_labels", torch.full((size,), torch.nan))  # NaN marks an empty entry.

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        embeddings = self.head(hidden)
        if self.config.scope == "query":
            return torch.stack([self._within_lists(embeddings, group) for group in batch.groups]).sum()

        # Each real cell goes to its row. Padding goes to a spare row at the end, which is dropped.
        rows = int(batch.plan.extents[0, -1])
        labels, keys = hidden.new_empty(2, rows + 1, dtype=torch.float32)
        for group in batch.groups:
            index = group.index.where(group.mask, rows)
            labels[index], keys[index] = group.labels, group.tie_keys
        embeddings = torch.cat([embeddings[:rows].float(), self.queue])
        labels, keys = torch.cat([labels[:rows], self.queue_labels]), keys[:rows]
        anchors = _top_indices(keys, -(-len(batch.plan.lists) // 8) * self.config.anchors)
        loss = self._loss(embeddings[None], labels[None], ~labels.isnan()[None], anchors[None])
        if size := len(self.queue):
            # A quarter of the queue at most, so that it always spans several batches.
            newest = _top_indices(keys, -(-size // 4))
            self.queue = torch.cat([embeddings.detach()[newest], self.queue])[:size]
            self.queue_labels = torch.cat([labels[newest], self.queue_labels])[:size]
        return loss[0] * sum(group.weights.sum() for group in batch.groups)

    def _within_lists(self, embeddings: Tensor, group: Padded) -> Tensor:
        anchors = _top_indices(group.tie_keys.where(group.mask, -1), self.config.anchors)
        return self._loss(group.take(embeddings), group.labels, group.mask, anchors) @ group.weights

    def _loss(self, embeddings: Tensor, labels: Tensor, mask: Tensor, anchors: Tensor) -> Tensor:
        options = self.config.model_dump(include={"temperature", "tolerance"})
        return supcon(embeddings, labels, mask, **options, anchors=anchors, reduction="none")


def _top_indices(keys: Tensor, count: int) -> Tensor:
    return keys.topk(min(count, keys.shape[-1]), sorted=False).indices
