"""Categorical columns: from text to slots, and from slots to vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ltr.data.dataset import Coded

MAX_CATEGORIES = 100_000
_LEAST_ROWS = 5
_DROPPED = 0.2  # The share of training rows that hide their value, so that slot 0 is always trained.


def vocabulary(column: Coded, rows: np.ndarray, known: Sequence[str] = ()) -> list[str]:
    """`known`, then the commonest other values. Value i has slot i + 1, and all the rest share slot 0."""
    counts = np.bincount(column.codes[rows], minlength=len(column.values))
    common = np.flatnonzero(counts >= _LEAST_ROWS)
    by_count = sorted(zip((-counts[common]).tolist(), column.values[common].tolist(), strict=True))
    return list(dict.fromkeys([*known, *(value for _, value in by_count)]))[:MAX_CATEGORIES]


class Embeddings(nn.Module):
    """A column that is `muted` takes slot 0 throughout."""

    muted: Tensor

    def __init__(self, vocabularies: Sequence[Sequence[str]], width: int) -> None:
        super().__init__()
        self.slots = [{value: slot for slot, value in enumerate(values, 1)} for values in vocabularies]
        self.tables = nn.ParameterList(torch.zeros(len(values) + 1, width) for values in vocabularies)
        self.register_buffer("muted", torch.zeros(len(vocabularies), dtype=torch.bool))

    def lookups(self, columns: Sequence[Coded]) -> list[np.ndarray]:
        """For each column, the slot of each of its codes."""
        return [
            np.array([slots.get(value, 0) for value in column.values.tolist()], np.int32)
            for slots, column in zip(self.slots, columns, strict=True)
        ]

    def forward(self, slots: Tensor, chances: Tensor | None = None) -> Tensor:
        """`chances`, uniform numbers, decide which values are hidden in training."""
        slots = slots.masked_fill(self.muted if chances is None else self.muted | (chances < _DROPPED), 0)
        return torch.cat([table.index_select(0, slots[:, at]) for at, table in enumerate(self.tables)], 1)
