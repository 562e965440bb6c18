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
Bounds = dict[str, tuple[Tensor, Tensor]]  # The lowest and highest value of each weight, by its name.


def weight_bounds(model: "Scorer") -> Bounds:
    encoder, bounds = model.encoder, Bounds()
    if not encoder.directions.any():
        return bounds
    given = encoder.directions.cpu()
    inputs, is_barred = torch.zeros(len(encoder.sources)), torch.zeros(len(encoder.sources), dtype=torch.bool)
    leading = given.repeat(1 + encoder.architecture.relative)  # The features, and their list-relative forms.
    inputs[: len(leading)] = leading
    is_barred[encoder.periodic_start :] = (given != 0).repeat(2 * len(encoder.architecture.frequencies))
    for index, width in enumerate(encoder.architecture.hidden):
        units = _UNIT_DIRECTIONS[torch.arange(width) % len(_UNIT_DIRECTIONS)]
        bounds[f"backbone.layers.{index}.weight"] = _bounds(
            units.repeat(model.backbone.members), inputs, is_barred
        )
        inputs, is_barred = units, torch.zeros(width, dtype=torch.bool)
    return bounds | {"head.weight": _bounds(torch.ones(model.backbone.members), inputs, is_barred)}


def _bounds(outputs: Tensor, inputs: Tensor, is_barred: Tensor) -> tuple[Tensor, Tensor]:
    signs, is_free = outputs[:, None] * inputs, (inputs == 0) & ~is_barred
    return torch.where(is_free | (signs < 0), -torch.inf, 0), torch.where(is_free | (signs > 0), torch.inf, 0)


@torch.no_grad()
def constrain(model: "Scorer") -> None:
    """Give random weights the signs that they must have."""
    for name, (low, high) in weight_bounds(model).items():
        weight = model.get_parameter(name)
        weight.copy_(torch.where((low <= weight) & (weight <= high), weight, -weight).clamp(low, high))
