"""Tiled evaluation of losses that need a `[docs, docs]` matrix per list, to bound their memory.

Each tile's gradient is computed right after its value, so its matrix can be freed. On a CPU, tiles fit the
cache and are trimmed to their lists' lengths. On a GPU, reading the lengths would force a host sync, so
tiles are large and keep their padding.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ltr.errors import InputError
from ltr.losses.lists import Lists

MAX_MATRIX_DOCS = 8192
_CPU_CELLS, _GPU_CELLS = 1 << 18, 1 << 26


@dataclass(frozen=True)
class Tile:
    """A block of the matrices: the indices of its `lists`, a slice of `rows`, and `width` columns."""

    lists: Tensor
    rows: slice
    width: int

    def select(self, values: Tensor) -> Tensor:
        return values[..., : self.width].index_select(-2, self.lists)


class Sorted:
    """Lists sorted by descending label with padding last, so that the rows a loss needs come first."""

    def __init__(self, lists: Lists) -> None:
        self.order = lists.labels.where(lists.mask, -torch.inf).argsort(dim=-1, descending=True, stable=True)
        self.scores, self.labels = self._sort(lists.scores), self._sort(lists.labels)
        self.mask, self.counts = self._sort(lists.mask), self._sort(lists.counts)

    def _sort(self, values: Tensor) -> Tensor:
        return values.gather(-1, self.order.expand_as(values))

    def sum_tiles(self, tile_loss: Callable[[Tensor, Tile], Tensor], rows: Tensor | None = None) -> Tensor:
        """Sum `tile_loss(scores, tile)`, which returns one value per list, over all tiles.

        `rows` is a `[lists, docs]` mask of the leading rows to sum over. Without it, no matrix is split.
        """
        scores = self.scores.detach()
        totals, gradient = scores.new_zeros(scores.shape[:-1]), torch.zeros_like(scores)
        for tile in self._tiles(rows):
            with torch.set_grad_enabled(self.scores.requires_grad):
                tile_scores = tile.select(scores).requires_grad_(self.scores.requires_grad)
                values = tile_loss(tile_scores, tile)
                if values.requires_grad:
                    tile_gradient = torch.autograd.grad(values.sum(), tile_scores)[0]
                    gradient[..., : tile.width].index_add_(-2, tile.lists, tile_gradient)
            totals.index_add_(-1, tile.lists, values.detach().to(totals.dtype))
        # The second summand is 0. It attaches the precomputed gradient to the autograd graph.
        return totals + ((self.scores - scores) * gradient).sum(-1)

    def _tiles(self, rows: Tensor | None) -> Iterator[Tile]:
        count, width = self.mask.shape
        members = self.scores.numel() // max(count * width, 1)
        if self.mask.is_cpu:
            widths, cells = self.mask.sum(-1).numpy(), _CPU_CELLS // max(members, 1)
            heights = widths if rows is None else rows.sum(-1).numpy()
        else:
            widths, heights, cells = np.full(count, width), np.full(count, width), _GPU_CELLS // members
        if rows is None and widths.max(initial=0) > MAX_MATRIX_DOCS:
            raise InputError(
                f"A list has {widths.max():,} documents, and this loss takes at most {MAX_MATRIX_DOCS:,}. "
                "Shorten the lists with sampling.max_docs."
            )
        order = np.argsort(-widths, kind="stable")
        order = order[heights[order] > 0]
        index = torch.from_numpy(order) if self.mask.is_cpu else torch.arange(count, device=self.mask.device)
        start = 0
        while start < len(order):
            width = int(widths[order[start]])
            max_heights = np.maximum.accumulate(heights[order[start:]])
            num_lists = max(int((max_heights * width * np.arange(1, len(max_heights) + 1) <= cells).sum()), 1)
            height = int(max_heights[num_lists - 1])
            step = height if rows is None else max(cells // (num_lists * width), 1)
            for top in range(0, height, step):
                yield Tile(index[start : start + num_lists], slice(top, min(top + step, height)), width)
            start += num_lists
