"""Input preparation, masking and reduction, shared by the losses."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ltr.errors import suggestion

Reduction = Literal["mean", "sum", "none"]


@dataclass(frozen=True)
class Lists:
    """Loss inputs in at least float32, with zeros for padding. Scores may have extra leading dimensions."""

    scores: Tensor
    labels: Tensor
    mask: Tensor
    counts: Tensor  # How many documents each one represents: 1 / keep, or 0 for padding.

    @classmethod
    def of(cls, scores: Tensor, labels: Tensor, mask: Tensor | None, keep: Tensor | None = None) -> "Lists":
        mask = torch.ones_like(labels, dtype=torch.bool) if mask is None else mask.bool()
        if labels.shape != mask.shape or scores.shape[scores.ndim - labels.ndim :] != labels.shape:
            shapes = ", ".join(str(list(tensor.shape)) for tensor in (scores, labels, mask))
            raise ValueError(f"Scores, labels and mask must all be [lists, docs], not {shapes}.")
        dtype = torch.promote_types(scores.dtype, torch.float32)
        counts = mask.to(dtype) if keep is None else keep.to(dtype).reciprocal().where(mask, 0)
        return cls(scores.to(dtype).where(mask, 0), labels.to(dtype).where(mask, 0), mask, counts)


def mask_logits(logits: Tensor, mask: Tensor) -> Tensor:
    """Exclude entries from a softmax. The fill is finite because -inf gives NaN on a fully padded list."""
    return logits.where(mask, torch.finfo(logits.dtype).min / 2)


def reduce(losses: Tensor, reduction: Reduction) -> Tensor:
    check_choice("reduction", reduction, ("mean", "sum", "none"))
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} cannot be {value!r}. {suggestion(value, choices)}")
