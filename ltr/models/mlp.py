"""The network: transformed features to one score a member."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ltr.config import ModelConfig
from ltr.models.dense import Dense
from ltr.models.randomness import Perturbation

_HEAD_SCALE = 0.1  # Scores start nearly equal, so that the first gradients are calm.


class MLP(nn.Module):
    """`gaps` are the features that were ever missing in training. Each gets a flag beside its value."""

    gaps: Tensor

    def __init__(self, config: ModelConfig, features: int, gaps: Sequence[int]) -> None:
        super().__init__()
        self.members = config.members if config.hidden else 1
        self.register_buffer("gaps", torch.tensor(gaps, dtype=torch.long), persistent=False)
        width = features + len(gaps)
        self.layers = nn.ModuleList()
        for size in config.hidden:
            # All members read the same input, so their first layers are one wide product.
            first = not self.layers
            self.layers.append(
                Dense(width, size * self.members) if first else Dense(width, size, self.members)
            )
            width = size
        self.hidden_width = width * self.members
        # There is no bias: it could not change an order, and would only drift.
        self.head = nn.Parameter(torch.empty(self.members, width).uniform_(-1, 1) * _HEAD_SCALE * width**-0.5)

    def forward(self, x: Tensor, perturbation: Perturbation | None = None) -> tuple[Tensor, Tensor]:
        """Scores `[members, rows]` in float32, and the last hidden layer `[rows, hidden_width]`."""
        flags = x.index_select(1, self.gaps).isnan().to(x.dtype) if len(self.gaps) else None
        x = x.nan_to_num(0.0)
        if perturbation:
            x = perturbation.add_noise(x)
        if flags is not None:
            x = torch.cat([x, flags], 1)
        for layer in self.layers:
            x = layer(x).relu()
            if perturbation:
                x = perturbation.drop(x)
        scores = (x.unflatten(1, self.head.shape) * self.head.to(x.dtype)).sum(-1)
        return scores.float().T, x
