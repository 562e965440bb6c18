"""Which rows form a list, for the parts of a network that read whole lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from ltr.batching.padding import CPU, length_groups, padded_index, to_device
from ltr.data.dataset import offsets_of

OnLists = Callable[[Tensor, Tensor | None], Tensor]


class Layout:
    """All rows are one list."""

    def mean(self, x: Tensor) -> Tensor:
        """For each row, the mean of its list."""
        return x.mean(0, keepdim=True)

    def by_list(self, x: Tensor, function: OnLists) -> Tensor:
        """Apply a function of padded lists `[lists, docs, ...]` and their mask, or None if that is full."""
        return function(x[None], None)[0]

    def attend(self, x: Tensor) -> Tensor:
        """Queries, keys and values `[rows, 3, heads, size]` to `[rows, heads, size]`."""
        return self.by_list(x, _attend)


@dataclass(frozen=True)
class Packed(Layout):
    """Lists one after another. The last of the `lengths` is that of the filler, which belongs to none."""

    lengths: Tensor
    rows: int
    keep: Tensor | None = None  # In a mean, a sampled row stands for 1 / keep.

    @classmethod
    def of(cls, lengths: np.ndarray, filler: int = 0, device: torch.device = CPU) -> Packed:
        return cls(to_device(np.append(lengths, filler), device), int(lengths.sum()) + filler)

    def mean(self, x: Tensor) -> Tensor:
        sums = self._sums(x if self.keep is None else x / self.keep[:, None])
        return (sums / self._sizes).index_select(0, self._lists)

    def first(self, x: Tensor) -> Tensor:
        """For each row, the first of its list."""
        return x.index_select(0, self._starts[self._lists])

    def by_list(self, x: Tensor, function: OnLists) -> Tensor:
        groups, cells = self._padding
        mixed = [function(x.index_select(0, rows).unflatten(0, mask.shape), mask) for rows, mask in groups]
        return torch.cat([group.flatten(0, 1) for group in mixed]).index_select(0, cells)

    def _sums(self, x: Tensor) -> Tensor:
        return embedding_bag(torch.arange(self.rows, device=x.device), x, self._starts, mode="sum")

    @cached_property
    def _starts(self) -> Tensor:
        return self.lengths.cumsum(0) - self.lengths

    @cached_property
    def _lists(self) -> Tensor:
        return torch.repeat_interleave(self.lengths, output_size=self.rows)

    @cached_property
    def _sizes(self) -> Tensor:
        sizes = self.lengths[:, None] if self.keep is None else self._sums(self.keep.reciprocal()[:, None])
        return sizes.clamp(min=1)

    @cached_property
    def _padding(self) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """The rows and mask of each group of similar lengths, and each row's index among all their cells."""
        lengths, device = self.lengths[:-1].cpu().numpy(), self.lengths.device
        order, starts = np.argsort(-lengths, kind="stable"), offsets_of(lengths)
        groups, cells, done = [], np.zeros(self.rows, np.int64), 0
        for group in length_groups(lengths[order], power=2):
            index, mask = padded_index(starts[order[group]], lengths[order[group]])
            groups.append((to_device(index.ravel(), device), to_device(mask, device)))
            cells[index[mask]], done = done + np.flatnonzero(mask), done + mask.size
        return groups, to_device(cells, device)


def _attend(x: Tensor, mask: Tensor | None) -> Tensor:
    """PyTorch's fused attention never holds the whole matrix of weights."""
    queries, keys, values = x.permute(2, 0, 3, 1, 4).unbind()
    visible = None if mask is None else mask[:, None, None, :]
    return scaled_dot_product_attention(queries, keys, values, visible).transpose(1, 2)
