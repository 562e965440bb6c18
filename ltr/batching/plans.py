"""The host's part of batching: which lists make a forward pass, and what sizes its tensors have."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ltr.batching.padding import length_groups, rounded_rows
from ltr.data.dataset import chunks, offsets_of

# A forward pass takes at most this many rows, unless one list has more. The rest accumulates.
MAX_PASS_ROWS = {"cpu": 16_384, "cuda": 131_072}
_MIN_SAVED_GPU_PAIRS = 1 << 27  # On a GPU, padding costs little unless the loss takes all pairs.


class Shape(NamedTuple):
    rows: int
    groups: tuple[tuple[int, int], ...]  # The lists and the width of each group that is padded together.


class Plan(NamedTuple):
    shape: Shape
    lists: np.ndarray  # Longest first. -1 is an empty list that only rounds its group up.
    # [3, lists + 1]: each list's start in the batch, its start in the epoch, and its length. The last column
    # is of the filler rows.
    extents: np.ndarray
    weights: np.ndarray


def plans(
    lists: np.ndarray, weights: np.ndarray, offsets: np.ndarray, device: str, few_shapes: bool = False
) -> Iterator[Plan]:
    """The forward passes over `lists`, which have these `weights`.

    `few_shapes` rounds every size up coarsely, so that a few CUDA graphs serve all batches.
    """
    lengths = offsets[lists + 1] - offsets[lists]
    order = np.argsort(-lengths, kind="stable")
    lists, weights, lengths = lists[order], weights[order], lengths[order]
    for part, _ in chunks(offsets_of(lengths), MAX_PASS_ROWS[device]):
        columns = lists[part], weights[part], offsets[lists[part]], lengths[part]
        yield _plan(*columns, device, few_shapes)


def _plan(
    lists: np.ndarray,
    weights: np.ndarray,
    firsts: np.ndarray,
    lengths: np.ndarray,
    device: str,
    few_shapes: bool,
) -> Plan:
    groups = length_groups(lengths) if device == "cpu" else length_groups(lengths, 2, _MIN_SAVED_GPU_PAIRS)
    starts = offsets_of(lengths)
    sizes = [(each.stop - each.start, int(lengths[each.start])) for each in groups]
    total = int(starts[-1])
    rows, extents = rounded_rows(total), np.stack([starts[:-1], firsts, lengths])
    if few_shapes:
        sizes = [(_power_of_two(count), _power_of_two(width)) for count, width in sizes]
        rows = max(rounded_rows(total, sizes_per_octave=4), sizes[0][1])
        ends = [each.stop for each in groups]
        places = np.repeat(ends, [count for count, _ in sizes] - np.diff(ends, prepend=0))
        lists, weights = np.insert(lists, places, -1), np.insert(weights, places, 0)
        extents = np.insert(extents, places, 0, axis=1)
    filler = [[total], [0], [rows - total]]
    return Plan(Shape(rows, tuple(sizes)), lists, np.hstack([extents, filler]), weights)


def _power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()
