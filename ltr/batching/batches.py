"""Lay an epoch's lists out as batches: packed rows for the network, padded lists for the loss."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ltr.batching.padding import to_device
from ltr.batching.plans import Plan
from ltr.data.dataset import spans
from ltr.feedback import Grades, Preferences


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
    def as_grades(self) -> Padded:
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

    plan: Plan
    rows: Tensor  # Among the training rows: those of its lists, then filler.
    lengths: Tensor  # Of each list, and lastly of the filler.
    keep: Tensor | None
    groups: list[Padded]


@dataclass(frozen=True)
class Epoch:
    """The training lists as sampled for one epoch. The tensors hold only the local rows that were kept."""

    offsets: np.ndarray  # Of all lists' rows in `feedback`.
    feedback: Grades
    top_label: float
    rows: Tensor
    labels: Tensor
    tie_keys: Tensor
    keep: Tensor | None = None

    def batch(self, plan: Plan) -> Batch:
        """Built on the device, so that the host sends only a few numbers for each list."""
        device = self.labels.device
        (starts, firsts, lengths), weights = to_device(plan.extents, device), to_device(plan.weights, device)
        places = torch.arange(plan.rows, device=device)
        kept = places + (firsts - starts).repeat_interleave(lengths, output_size=plan.rows)
        kept, groups = kept.where(places < starts[-1], firsts[0]), []
        for lists in plan.groups:
            width = int(plan.extents[2, lists.start])
            mask = places[:width] < lengths[lists, None]
            columns = places[:width] * mask  # Padding repeats a list's first row.
            cells = firsts[lists, None] + columns
            groups.append(
                Padded(
                    index=starts[lists, None] + columns,
                    mask=mask,
                    labels=self.labels.take(cells),
                    keep=None if self.keep is None else self.keep.take(cells),
                    tie_keys=self.tie_keys.take(cells),
                    weights=weights[lists],
                    pairs=self._pairs(plan.lists[lists]),
                    top_label=self.top_label,
                    linear_gain=self.feedback.linear_gain,
                )
            )
        keep = None if self.keep is None else self.keep.index_select(0, kept)
        return Batch(plan, self.rows.index_select(0, kept), lengths, keep, groups)

    def _pairs(self, lists: np.ndarray) -> tuple[Tensor, Tensor] | None:
        if not isinstance(pairs := self.feedback, Preferences):
            return None
        first, end = pairs.winners.searchsorted([self.offsets[lists], self.offsets[lists + 1]])
        chosen, owners = spans(first, end - first), np.arange(len(lists)).repeat(end - first)
        starts, device = self.offsets[lists][owners], self.labels.device
        triples = np.stack([owners, pairs.winners[chosen] - starts, pairs.losers[chosen] - starts], 1)
        return to_device(triples, device), to_device(pairs.counts[chosen], device)
