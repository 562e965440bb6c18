"""The host's part of batching: which lists make a forward pass, and what sizes its tensors have."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ltr.batching.padding import length_groups, rounded_rows
from ltr.data.dataset import chunks, offsets_of

# A forward pass takes at most this many rows, unless one list has more. The rest accumulates.
MAX_PASS_ROWS = {"cpu": 16_384, "cuda": 131_072}


class Plan(NamedTuple):
    lists: np.ndarray  # Longest first.
    weights: np.ndarray
    rows: int  # With the filler.
    groups: list[slice]  # The lists that are padded together.
    # [3, lists + 1]: each list's start in the batch, its start in the epoch, and its length. The last column
    # is of the filler rows.
    extents: np.ndarray


def plans(lists: np.ndarray, weights: np.ndarray, offsets: np.ndarray, device: str) -> Iterator[Plan]:
    """The forward passes over `lists`, which have these `weights`."""
    lengths = offsets[lists + 1] - offsets[lists]
    order = np.argsort(-lengths, kind="stable")
    lists, weights, lengths = lists[order], weights[order], lengths[order]
    for part, _ in chunks(offsets_of(lengths), MAX_PASS_ROWS[device]):
        starts = offsets_of(lengths[part])
        rows = rounded_rows(int(starts[-1]))
        extents = [starts, np.append(offsets[lists[part]], 0), np.diff(starts, append=rows)]
        yield Plan(lists[part], weights[part], rows, length_groups(lengths[part]), np.stack(extents))
