"""Which rows form a list, for the parts of a network that read whole lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from ltr.batching.padding import length_groups, padded_index, to_device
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
    """Lists one after another, then filler rows, which belong to none."""

    lengths: np.ndarray
    rows: int
    device: torch.device
    keep: np.ndarray | None = None  # In a mean, a sampled row stands for 1 / keep.

    def mean(self, x: Tensor) -> Tensor:
        rows, starts, weights, lists = self._bags
        means = embedding_bag(rows, x, starts, mode="sum", per_sample_weights=weights)
        return means.index_select(0, lists)

    def first(self, x: Tensor) -> Tensor:
        """For each row, the first of its list."""
        _, starts, _, lists = self._bags
        return x.index_select(0, starts[lists])

    def by_list(self, x: Tensor, function: OnLists) -> Tensor:
        groups, cells = self._padding
        mixed = [function(x.index_select(0, rows).unflatten(0, mask.shape), mask) for rows, mask in groups]
        return torch.cat([group.flatten(0, 1) for group in mixed]).index_select(0, cells)

    @cached_property
    def _bags(self) -> list[Tensor]:
        starts, lists = offsets_of(self.lengths)[:-1], np.arange(len(self.lengths)).repeat(self.lengths)
        counts = np.ones(len(lists), np.float32) if self.keep is None else 1 / self.keep
        weights = counts / np.add.reduceat(counts, starts)[lists]
        columns = np.arange(len(lists)), starts, weights, np.resize(lists, self.rows)
        return [to_device(column, self.device) for column in columns]

    @cached_property
    def _padding(self) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """The rows and mask of each group of similar lengths, and each row's index among all their cells."""
        order, starts = np.argsort(-self.lengths, kind="stable"), offsets_of(self.lengths)
        groups, cells, done = [], np.zeros(self.rows, np.int64), 0
        for group in length_groups(self.lengths[order], power=2):
            index, mask = padded_index(starts[order[group]], self.lengths[order[group]])
            groups.append((to_device(index.ravel(), self.device), to_device(mask, self.device)))
            cells[index[mask]], done = done + np.flatnonzero(mask), done + mask.size
        return groups, to_device(cells, self.device)


def _attend(x: Tensor, mask: Tensor | None) -> Tensor:
    """PyTorch's fused attention never holds the whole matrix of weights."""
    queries, keys, values = x.permute(2, 0, 3, 1, 4).unbind()
    visible = None if mask is None else mask[:, None, None, :]
    return scaled_dot_product_attention(queries, keys, values, visible).transpose(1, 2)
