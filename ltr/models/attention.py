"""Self-attention over a list. It knows no positions, so the documents' order cannot matter."""

from torch import Tensor, nn
from torch.nn.functional import layer_norm

from ltr.config.sections import AttentionConfig
from ltr.models.dense import Dense
from ltr.models.layout import Layout


class Attention(nn.Module):
    def __init__(self, config: AttentionConfig, inputs: int) -> None:
        super().__init__()
        self.entry = Dense(inputs, config.width)
        self.blocks = nn.ModuleList(_Block(config) for _ in range(config.layers))

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        x = self.entry(x)
        for block in self.blocks:
            x = block(x, layout)
        return _normalized(x)


class _Block(nn.Module):
    def __init__(self, config: AttentionConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.ask, self.merge = Dense(width, 3 * width), Dense(width, width)
        self.widen, self.narrow = Dense(width, 2 * width), Dense(2 * width, width)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        mixed = layout.attend(self.ask(_normalized(x)).unflatten(1, (3, self.heads, -1)))
        x = x + self.merge(mixed.flatten(1))
        return x + self.narrow(self.widen(_normalized(x)).relu())


def _normalized(x: Tensor) -> Tensor:
    return layer_norm(x, x.shape[-1:])
