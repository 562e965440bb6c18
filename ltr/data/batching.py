"""Lay an epoch's lists out as batches: packed rows for the network, padded lists for the loss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ltr.data.dataset import Pairs, offsets_of, runs_within, spans

# A forward pass takes at most this many rows, unless one list has more. The rest accumulates.
MAX_PASS_ROWS = 16_384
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
    preferences: tuple[Tensor, Tensor] | None  # Rows of (list, winner, loser), and their counts.

    def take(self, values: Tensor, dim: int = 0) -> Tensor:
        """Lay out values that run along `dim`, one for each row of the batch."""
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
    """The training lists as drawn for one epoch. The columns hold only the rows that were kept."""

    rows: np.ndarray
    offsets: np.ndarray
    labels: np.ndarray
    keep: np.ndarray | None
    lottery: np.ndarray
    weights: np.ndarray
    pairs: Pairs | None
    device: torch.device

    def batches(self, lists: np.ndarray, batch_size: int, part: slice = slice(None)) -> Iterator[Batch]:
        """The forward passes of one update, or of one process's `part` of it.

        All their shares add up to 1, however few the lists.
        """
        total, lists = self.weights[lists].sum(), lists[part]
        for start in range(0, len(lists), batch_size):
            chosen = lists[start : start + batch_size]
            lengths = self.offsets[chosen + 1] - self.offsets[chosen]
            order = np.argsort(-lengths, kind="stable")
            chosen, lengths = chosen[order], lengths[order]
            for run in runs_within(offsets_of(lengths), MAX_PASS_ROWS):
                yield self._batch(chosen[run], lengths[run], total)

    def _batch(self, lists: np.ndarray, lengths: np.ndarray, total_weight: float) -> Batch:
        kept, starts, groups = spans(self.offsets[lists], lengths), offsets_of(lengths), []
        for group in length_groups(lengths):
            index, mask = padded_index(starts[group], lengths[group])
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
                    self._preferences(self.pairs, lists[group]) if self.pairs else None,
                )
            )
        rows = self.rows[np.resize(kept, rounded_rows(len(kept)))]
        return Batch(rows, lists, lengths, None if self.keep is None else self.keep[kept], groups)

    def _preferences(self, pairs: Pairs, lists: np.ndarray) -> tuple[Tensor, Tensor]:
        first, end = pairs.winners.searchsorted([self.offsets[lists], self.offsets[lists + 1]])
        chosen, places = spans(first, end - first), np.arange(len(lists)).repeat(end - first)
        starts = self.offsets[lists][places]
        triples = np.stack([places, pairs.winners[chosen] - starts, pairs.losers[chosen] - starts], 1)
        return self._tensor(triples), self._tensor(pairs.counts[chosen])

    def _tensor(self, values: np.ndarray) -> Tensor:
        return to_device(values, self.device)


def to_device(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """A copy from pinned memory does not wait for the work that the GPU has queued."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and tensor.is_cpu:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def padded_index(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's row, and the mask of the real cells. Padding points at its list's first row."""
    columns = np.arange(lengths.max())
    mask = columns < lengths[:, None]
    return starts[:, None] + columns * mask, mask


def length_groups(lengths: np.ndarray, power: int = 1, start: int = 0) -> list[slice]:
    """Cut falling lengths wherever that spares the shorter lists much work, which grows by `power`."""
    saved = (lengths[0] ** power - lengths**power) * np.arange(len(lengths), 0, -1)
    cut = int(saved.argmax())
    if saved[cut] < _WORTH_A_GROUP:
        return [slice(start, start + len(lengths))]
    return length_groups(lengths[:cut], power, start) + length_groups(lengths[cut:], power, start + cut)


def rounded_rows(rows: int) -> int:
    """Round up to one of few sizes, since the processor's library builds a kernel for each shape.

    No list points at the filler rows, so they reach no loss and no statistic.
    """
    step = max(64, 1 << max(rows.bit_length() - 5, 0))
    return -(-rows // step) * step
