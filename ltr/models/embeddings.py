"""An embedding table for each column of tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ltr.models.noise import Noise

_TOKEN_DROPOUT = 0.2  # The share of training tokens that become 0, so that the unseen token is trained.


class Embeddings(nn.Module):
    """Maps tokens `[rows, columns]` to `[rows, columns * width]`. A `muted` column always takes token 0."""

    muted: Tensor

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        super().__init__()
        self.tables = nn.ParameterList(torch.zeros(size, width) for size in sizes)
        self.register_buffer("muted", torch.zeros(len(sizes), dtype=torch.bool))

    def forward(self, tokens: Tensor, noise: Noise | None) -> Tensor:
        dropped = self.muted | (noise.uniform(tokens) < _TOKEN_DROPOUT) if noise else self.muted
        tokens = tokens.masked_fill(dropped, 0)
        return torch.cat([table.index_select(0, tokens[:, at]) for at, table in enumerate(self.tables)], 1)
