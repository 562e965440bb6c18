"""Input preparation, masking and reduction, shared by the losses."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ltr.errors import suggestion

Reduction = Literal["mean", "sum", "none"]


@dataclass(frozen=True)
class Lists:
    """Loss inputs in at least float32. Scores may have extra leading dimensions.

    Each form is made when a loss first reads it, since on short lists the number of operations sets the time.
    """

    raw_scores: Tensor  # Padding may hold anything, in these two.
    raw_labels: Tensor
    mask: Tensor
    keep: Tensor | None

    @classmethod
    def of(cls, scores: Tensor, labels: Tensor, mask: Tensor | None, keep: Tensor | None = None) -> Lists:
        mask = torch.ones_like(labels, dtype=torch.bool) if mask is None else mask.bool()
        if labels.shape != mask.shape or scores.shape[scores.ndim - labels.ndim :] != labels.shape:
            shapes = ", ".join(str(list(tensor.shape)) for tensor in (scores, labels, mask))
            raise ValueError(f"Scores, labels and mask must all be [lists, docs], not {shapes}.")
        dtype = torch.promote_types(scores.dtype, torch.float32)
        return cls(scores.to(dtype), labels.to(dtype), mask, None if keep is None else keep.to(dtype))

    @cached_property
    def scores(self) -> Tensor:
        """With zeros for padding, as are `labels`."""
        return self.raw_scores.where(self.mask, 0)

    @cached_property
    def labels(self) -> Tensor:
        return self.raw_labels.where(self.mask, 0)

    @cached_property
    def counts(self) -> Tensor:
        """How many documents each one represents: 1 / keep, or 0 for padding."""
        return (
            self.mask.to(self.raw_labels.dtype)
            if self.keep is None
            else self.keep.reciprocal().where(self.mask, 0)
        )

    def weighted(self, logits: Tensor, sign: int = 1) -> Tensor:
        """Logits under which each document counts `counts` times. A `sign` of -1 undoes that."""
        return logits if self.keep is None else logits + sign * self.counts.clamp(min=1).log()


def mask_logits(logits: Tensor, mask: Tensor) -> Tensor:
    """Exclude entries from a softmax. The fill is finite because -inf gives NaN on a fully padded list."""
    return logits.where(mask, torch.finfo(logits.dtype).min / 2)


def argsort(keys: Tensor) -> Tensor:
    """Ascending along the last axis, with ties in any order. On a CPU, NumPy's is several times as fast."""
    return torch.from_numpy(keys.numpy().argsort()) if _is_plain(keys) else keys.argsort()


def ascending(values: Tensor) -> Tensor:
    """Sorted along the last axis."""
    return torch.from_numpy(np.sort(values.numpy())) if _is_plain(values) else values.sort().values


def _is_plain(values: Tensor) -> bool:
    return values.is_cpu and not (values.requires_grad or torch.compiler.is_compiling())


def reduce(losses: Tensor, reduction: Reduction) -> Tensor:
    check_choice("reduction", reduction, ("mean", "sum", "none"))
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} cannot be {value!r}. {suggestion(value, choices)}")
