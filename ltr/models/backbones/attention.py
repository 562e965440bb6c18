"""Self-attention over a list. It has no positional encoding, so the documents' order cannot matter."""

from torch import Tensor, nn
from torch.nn.functional import layer_norm

from ltr.models.backbones.mlp import MLP
from ltr.models.dense import Dense
from ltr.models.encoder import Encoder
from ltr.models.layout import Layout
from ltr.models.noise import Noise
from ltr.models.spec import Architecture


class LatentCross(MLP):
    """Scales the MLP's output by a transformer encoder's, as in Qin et al. 2021."""

    reads_lists = True

    def __init__(self, encoder: Encoder, architecture: Architecture) -> None:
        super().__init__(encoder, architecture)
        layers, heads, width = (architecture.attention[key] for key in ("layers", "heads", "width"))
        self.inputs = encoder.periodic_start
        self.project = Dense(self.inputs, width)
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(layers))
        self.cross = Dense(width, self.members * self.width)
        self.cross.weight.data.mul_(0.1)  # Training starts near the plain MLP.

    def forward(self, x: Tensor, layout: Layout, noise: Noise | None) -> Tensor:
        context = self.project(x[:, : self.inputs].contiguous())
        for block in self.blocks:
            context = block(context, layout)
        return super().forward(x, layout, noise) * (1 + self.cross(layer_norm(context, context.shape[1:])))


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.qkv, self.out = heads, Dense(width, 3 * width), Dense(width, width)
        self.feed_forward = nn.Sequential(Dense(width, 2 * width), nn.ReLU(), Dense(2 * width, width))

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        qkv = self.qkv(layer_norm(x, x.shape[1:])).unflatten(1, (3, self.heads, -1))
        x = x + self.out(layout.attend(qkv).flatten(1))
        return x + self.feed_forward(layer_norm(x, x.shape[1:]))
