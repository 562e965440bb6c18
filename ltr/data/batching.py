"""Lay an epoch's lists out as batches: packed rows for the network, padded lists for the loss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ltr.data.dataset import offsets_of, runs_within, spans

# A forward pass takes at most this many rows, unless one list has more. The rest accumulates.
MAX_PASS_ROWS = 32_768
# Lists are padded apart when that saves this many cells: about the fixed cost of one call of a loss.
_WORTH_A_GROUP = 30_000


@dataclass(frozen=True)
class Padded:
    """Lists of like length, as `[lists, docs]`."""

    lists: np.ndarray
    index: Tensor  # Each cell's place among the batch's rows.
    mask: Tensor
    labels: Tensor
    keep: Tensor | None
    lottery: Tensor  # A number drawn for each document, so that draws do not depend on the batching.
    shares: Tensor  # Each list's part in the loss of its update.

    def take(self, values: Tensor, dim: int = 0) -> Tensor:
        """Lay out values that run along `dim`, one for each row of the batch."""
        return values.index_select(dim, self.index.flatten()).unflatten(dim, self.index.shape)


@dataclass(frozen=True)
class Batch:
    """One forward pass."""

    rows: Tensor  # Those of its lists, then filler.
    labels: Tensor
    lottery: Tensor
    groups: list[Padded]

    @property
    def lists(self) -> np.ndarray:
        return np.concatenate([group.lists for group in self.groups])


@dataclass(frozen=True)
class Epoch:
    """The training lists as drawn for one epoch. The columns hold only the rows that were kept."""

    rows: np.ndarray
    offsets: np.ndarray
    labels: np.ndarray
    keep: np.ndarray | None
    lottery: np.ndarray
    weights: np.ndarray
    device: torch.device

    def batches(self, lists: np.ndarray, batch_size: int) -> Iterator[Batch]:
        """The forward passes of one update. Their shares add up to 1, however few the lists."""
        total = self.weights[lists].sum()
        for start in range(0, len(lists), batch_size):
            chosen = lists[start : start + batch_size]
            lengths = self.offsets[chosen + 1] - self.offsets[chosen]
            order = np.argsort(-lengths, kind="stable")
            chosen, lengths = chosen[order], lengths[order]
            for run in runs_within(offsets_of(lengths), MAX_PASS_ROWS):
                yield self._batch(chosen[run], lengths[run], total)

    def _batch(self, lists: np.ndarray, lengths: np.ndarray, total_weight: float) -> Batch:
        kept = spans(self.offsets[lists], lengths)
        starts = offsets_of(lengths)
        groups = []
        for group in length_groups(lengths):
            columns = np.arange(lengths[group.start])
            mask = columns < lengths[group, None]
            index = starts[group, None] + columns * mask
            cells = kept[index]
            groups.append(
                Padded(
                    lists[group],
                    self._tensor(index),
                    self._tensor(mask),
                    self._tensor(self.labels[cells]),
                    None if self.keep is None else self._tensor(self.keep[cells]),
                    self._tensor(self.lottery[cells]),
                    self._tensor(self.weights[lists[group]] / total_weight),
                )
            )
        rows = self.rows[np.resize(kept, rounded_rows(len(kept)))]
        return Batch(
            self._tensor(rows), self._tensor(self.labels[kept]), self._tensor(self.lottery[kept]), groups
        )

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)


def length_groups(lengths: np.ndarray, start: int = 0) -> list[slice]:
    """Cut falling lengths wherever that spares the shorter lists much padding."""
    saved = (lengths[0] - lengths) * np.arange(len(lengths), 0, -1)
    cut = int(saved.argmax())
    if saved[cut] < _WORTH_A_GROUP:
        return [slice(start, start + len(lengths))]
    return length_groups(lengths[:cut], start) + length_groups(lengths[cut:], start + cut)


def rounded_rows(rows: int) -> int:
    """Round up to one of few sizes, since the processor's library builds a kernel for each shape.

    No list points at the filler rows, so they reach no loss and no statistic.
    """
    step = max(64, 1 << max(rows.bit_length() - 5, 0))
    return -(-rows // step) * step
