"""Monotone constraints, as bounds on the signs of an MLP's weights.

Each hidden unit rises with the constrained features, falls with them, or cannot see them. ReLU never falls,
so with signs that agree along every path the score rises. Rising and falling units together can fit concave
shapes as well as convex ones. Each update is projected back into the bounds, and an average of weights
within them is within them too.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from ltr.models.scorer import Scorer

_UNIT_DIRECTIONS = torch.tensor([1, -1, 0, 1, -1, 1, -1, 0])
_HEAD_SCALE = 30
Bounds = dict[str, tuple[Tensor, Tensor]]  # The lowest and highest value of each weight, by its name.


def weight_bounds(model: Scorer) -> Bounds:
    encoder, bounds = model.encoder, Bounds()
    if not any(encoder.directions):
        return bounds
    inputs, members = torch.tensor(encoder.directions), model.backbone.members
    for index, width in enumerate(encoder.architecture.hidden):
        units = _UNIT_DIRECTIONS[torch.arange(width) % len(_UNIT_DIRECTIONS)]
        bounds[f"backbone.layers.{index}.weight"], inputs = _bounds(units.repeat(members), inputs), units
    return bounds | {"head.weight": _bounds(torch.ones(members), inputs)}


def _bounds(outputs: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    signs, is_free = outputs[:, None] * inputs, inputs == 0
    return torch.where(is_free | (signs < 0), -torch.inf, 0), torch.where(is_free | (signs > 0), torch.inf, 0)


@torch.no_grad()
def constrain(model: Scorer) -> None:
    """Give random weights the signs that they must have."""
    for name, (low, high) in weight_bounds(model).items():
        weight = model.get_parameter(name)
        weight.copy_(torch.where((low <= weight) & (weight <= high), weight, -weight).clamp(low, high))
    # A tiny weight would be clamped to 0 before its unit had learned anything.
    if any(model.encoder.directions):
        model.head.weight.mul_(_HEAD_SCALE)
