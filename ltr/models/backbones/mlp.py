"""An ensemble of MLPs, and the interface that every backbone shares with it."""

from torch import Tensor, nn
from torch.nn.functional import silu

from ltr.models.dense import Dense
from ltr.models.encoder import Encoder
from ltr.models.layout import Layout
from ltr.models.noise import Noise
from ltr.models.spec import Architecture


class MLP(nn.Module):
    """Maps the encoder's output to `[rows, members * width]`. `noise` is None outside training."""

    reads_lists = False  # Whether a row's output depends on other rows, so that a list cannot be split.

    def __init__(self, encoder: Encoder, architecture: Architecture) -> None:
        super().__init__()
        self.activation = Tensor.relu if architecture.activation == "relu" else silu
        self.members, self.width = architecture.members if architecture.hidden else 1, len(encoder.sources)
        self.layers = nn.ModuleList()
        for size in architecture.hidden:
            # All members read the same input, so their first layers are one wide matrix multiplication.
            outputs, groups = (size, self.members) if self.layers else (size * self.members, 1)
            self.layers.append(Dense(self.width, outputs, groups))
            self.width = size

    def forward(self, x: Tensor, layout: Layout, noise: Noise | None) -> Tensor:
        for layer in self.layers:
            x = self.activation(layer(x))
            x = noise.dropout(x) if noise else x
        return x
