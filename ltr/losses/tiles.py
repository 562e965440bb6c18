"""Losses that hold a matrix for each list, computed a piece at a time.

A tile's gradient is taken as soon as its value is known, so no matrix outlives its tile. On a processor,
tiles fit the cache and are cut to their lists' lengths. On a GPU that would mean waiting for the lengths,
so tiles are large and keep their padding.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ltr.errors import InputError
from ltr.losses.lists import Lists

MAX_MATRIX_DOCS = 8192
_CPU_CELLS, _GPU_CELLS = 1 << 18, 1 << 26


@dataclass(frozen=True)
class Tile:
    """Some lists, cut to `width` documents, and the documents among those that are the matrix's rows."""

    lists: Tensor
    rows: slice
    width: int

    def cut(self, values: Tensor) -> Tensor:
        return values[..., : self.width].index_select(-2, self.lists)


class Sorted:
    """Lists by falling label with padding last, so that the documents that can win come first."""

    def __init__(self, lists: Lists) -> None:
        self.order = lists.labels.where(lists.mask, -torch.inf).argsort(dim=-1, descending=True, stable=True)
        self.scores, self.labels = self.arranged(lists.scores), self.arranged(lists.labels)
        self.mask, self.counts = self.arranged(lists.mask), self.arranged(lists.counts)

    def arranged(self, values: Tensor) -> Tensor:
        return values.gather(-1, self.order.expand_as(values))

    @cached_property
    def above_lowest(self) -> Tensor:
        last = (self.mask.sum(-1, keepdim=True) - 1).clamp(min=0)
        return self.mask & (self.labels > self.labels.gather(-1, last))

    def total(self, term: Callable[[Tensor, Tile], Tensor], rows: Tensor | None = None) -> Tensor:
        """Add up `term(scores, tile)`, one value a list, over tiles.

        `rows` marks the leading documents that the sum runs over. Without it, matrices stay whole.
        """
        scores = self.scores.detach()
        totals, gradient = scores.new_zeros(scores.shape[:-1]), torch.zeros_like(scores)
        for tile in self._tiles(rows):
            with torch.set_grad_enabled(self.scores.requires_grad):
                piece = tile.cut(scores).requires_grad_(self.scores.requires_grad)
                values = term(piece, tile)
                if values.requires_grad:
                    slopes = torch.autograd.grad(values.sum(), piece)[0]
                    gradient[..., : tile.width].index_add_(-2, tile.lists, slopes)
            totals.index_add_(-1, tile.lists, values.detach().to(totals.dtype))
        # The second term is 0, and carries the gradient.
        return totals + ((self.scores - scores) * gradient).sum(-1)

    def _tiles(self, rows: Tensor | None) -> Iterator[Tile]:
        count, width = self.mask.shape
        copies = self.scores.numel() // max(count * width, 1)
        if self.mask.is_cpu:
            widths, cells = self.mask.sum(-1).numpy(), _CPU_CELLS // max(copies, 1)
            heights = widths if rows is None else rows.sum(-1).numpy()
        else:
            widths, heights, cells = np.full(count, width), np.full(count, width), _GPU_CELLS // copies
        if rows is None and widths.max(initial=0) > MAX_MATRIX_DOCS:
            raise InputError(
                f"A list has {widths.max():,} documents, and this loss takes at most {MAX_MATRIX_DOCS:,}. "
                "Shorten the lists with sampling.max_docs."
            )
        order = np.argsort(-widths, kind="stable")
        order = order[heights[order] > 0]
        chosen = torch.from_numpy(order) if self.mask.is_cpu else torch.arange(count, device=self.mask.device)
        start = 0
        while start < len(order):
            width = int(widths[order[start]])
            tallest = np.maximum.accumulate(heights[order[start:]])
            taken = max(int((tallest * width * np.arange(1, len(tallest) + 1) <= cells).sum()), 1)
            height = int(tallest[taken - 1])
            step = height if rows is None else max(cells // (taken * width), 1)
            for top in range(0, height, step):
                yield Tile(chosen[start : start + taken], slice(top, min(top + step, height)), width)
            start += taken
