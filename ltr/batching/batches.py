"""Lay an epoch's lists out as batches: packed rows for the network, padded lists for the loss."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ltr.batching.padding import length_groups, padded_index, rounded_rows, to_device
from ltr.data.dataset import chunks, offsets_of, spans
from ltr.feedback import Grades, Preferences

# A forward pass takes at most this many rows, unless one list has more. The rest accumulates.
MAX_PASS_ROWS = 16_384


@dataclass(frozen=True)
class Padded:
    """What a loss gets beside the scores: lists of similar length, as `[lists, docs]`."""

    index: Tensor  # Each cell's row in the batch.
    mask: Tensor
    labels: Tensor
    keep: Tensor | None
    tie_keys: Tensor  # A random number for each document, so that draws do not depend on the batching.
    weights: Tensor  # [lists], adding up to 1 over an update.
    pairs: tuple[Tensor, Tensor] | None  # Preferences as rows of (list, winner, loser), and their counts.
    top_label: float
    linear_gain: bool = False

    @cached_property
    def as_grades(self) -> "Padded":
        """With labels y for which `2^y - 1` is the gain."""
        if not self.linear_gain:
            return self
        return replace(self, labels=self.labels.clamp(min=0).log1p() / math.log(2), linear_gain=False)

    def take(self, values: Tensor, dim: int = 0) -> Tensor:
        """Pad values that have one entry along `dim` for each row of the batch."""
        return values.index_select(dim, self.index.flatten()).unflatten(dim, self.index.shape)


@dataclass(frozen=True)
class Batch:
    """One forward pass."""

    rows: np.ndarray  # Those of its lists, then filler.
    lists: np.ndarray
    lengths: np.ndarray
    keep: np.ndarray | None
    groups: list[Padded]


@dataclass(frozen=True)
class Epoch:
    """The training lists as sampled for one epoch. The arrays hold only the rows that were kept."""

    rows: np.ndarray
    offsets: np.ndarray
    labels: np.ndarray
    keep: np.ndarray | None
    tie_keys: np.ndarray
    weights: np.ndarray
    feedback: Grades
    top_label: float
    device: torch.device

    def batches(self, lists: np.ndarray, batch_size: int, shard: slice = slice(None)) -> Iterator[Batch]:
        """The forward passes of the update on `lists`, or of one process's `shard` of them."""
        total_weight, lists = self.weights[lists].sum(), lists[shard]
        for start in range(0, len(lists), batch_size):
            chosen = lists[start : start + batch_size]
            lengths = self.offsets[chosen + 1] - self.offsets[chosen]
            order = np.argsort(-lengths, kind="stable")
            chosen, lengths = chosen[order], lengths[order]
            for part, _ in chunks(offsets_of(lengths), MAX_PASS_ROWS):
                yield self._batch(chosen[part], lengths[part], total_weight)

    def _batch(self, lists: np.ndarray, lengths: np.ndarray, total_weight: float) -> Batch:
        kept, starts, groups = spans(self.offsets[lists], lengths), offsets_of(lengths), []
        for group in length_groups(lengths):
            index, mask = padded_index(starts[group], lengths[group])
            cells, weights = kept[index], self.weights[lists[group]] / total_weight
            keep = None if self.keep is None else self.keep[cells]
            arrays = index, mask, self.labels[cells], keep, self.tie_keys[cells], weights
            tensors: list[Any] = [None if each is None else to_device(each, self.device) for each in arrays]
            tensors += [self._pairs(lists[group]), self.top_label, self.feedback.linear_gain]
            groups.append(Padded(*tensors))
        rows = self.rows[np.resize(kept, rounded_rows(len(kept)))]
        return Batch(rows, lists, lengths, None if self.keep is None else self.keep[kept], groups)

    def _pairs(self, lists: np.ndarray) -> tuple[Tensor, Tensor] | None:
        if not isinstance(pairs := self.feedback, Preferences):
            return None
        first, end = pairs.winners.searchsorted([self.offsets[lists], self.offsets[lists + 1]])
        chosen, owners = spans(first, end - first), np.arange(len(lists)).repeat(end - first)
        starts = self.offsets[lists][owners]
        triples = np.stack([owners, pairs.winners[chosen] - starts, pairs.losers[chosen] - starts], 1)
        return to_device(triples, self.device), to_device(pairs.counts[chosen], self.device)
