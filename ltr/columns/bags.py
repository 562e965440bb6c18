"""Tensor operations on bags of ids `[rows, width]`, in which 0 is padding."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ltr.columns.kind import ListMean

LOOKUP_OP = "ltr::Lookup"
_BUCKETS = 251


def lookup(ids: Tensor, keys: Tensor) -> Tensor:
    """Each id's index in the ascending `keys`, counted from 1, or 0 where it is not among them."""
    if not len(keys):
        return torch.zeros_like(ids)
    if torch.compiler.is_exporting():  # ONNX has no sorted search, so export makes this node a hash table.
        return torch.onnx.ops.symbolic(LOOKUP_OP, (ids, keys), dtype=torch.int64, shape=ids.shape, version=1)
    index = torch.searchsorted(keys, ids.contiguous()).clamp_(max=len(keys) - 1)
    return (index + 1) * (keys[index] == ids)


def take(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, in the form that both torch and ONNX run fastest."""
    return table.index_select(0, index.flatten()).view(index.shape)


def with_width(values: Tensor, width: int) -> Tensor:
    """Truncated, or padded with 0."""
    return pad(values, (0, width))[:, :width]


def sum_by(index: Tensor, values: Tensor, size: int) -> Tensor:
    """For each row, the sums `[rows, size]` of the values at each index from 1. Index 0 is left out."""
    return values.new_zeros(values.shape[0], size + 1).scatter_add(1, index, values)[:, 1:]


def similarity_to_list(
    ids: Tensor, weights: Tensor | float, mean: ListMean, votes: Tensor | None = None
) -> Tensor:
    """Each bag's mean cosine with the bags of its list, `[rows, 1]`, where each counts by its `votes`."""
    signs = (ids // _BUCKETS % 2 * 2 - 1).double()  # So that ids which share a bucket cancel on average.
    sketch = sum_by((ids % _BUCKETS + 1) * (ids > 0), signs * weights, _BUCKETS)
    sketch = sketch / (sketch * sketch).sum(1, keepdim=True).sqrt().clamp(min=1e-9)
    centre = mean(sketch) if votes is None else mean(sketch * votes) / mean(votes)
    return (sketch * centre).sum(1, keepdim=True)
