"""The learned vectors of ids and of vector columns, and the products of the list's with the document's."""

import torch
from torch import Tensor, nn

from ltr.models.dense import Dense
from ltr.models.features import Features, Featurizer
from ltr.models.noise import Noise

_TOKEN_DROPOUT = 0.2  # The share of training tokens that become 0, so that the unseen token is trained.
_PROJECTION = 4  # A vector's projection is as long as so many embeddings.


class Embeddings(nn.Module):
    """A bag's embedding is the scaled sum of its ids'. A muted one serves only in products.

    `sources` names the column behind each output.
    """

    def __init__(self, featurizer: Featurizer, width: int) -> None:
        super().__init__()
        tables, self.pairs = featurizer.embeddings, featurizer.products
        self.widths, self.lengths = featurizer.token_widths, [length for _, length in featurizer.vectors]
        self.direct = [index for index, table in enumerate(tables) if not table.get("muted")]
        self.tables = nn.ParameterList(torch.zeros(len(table["rows"]), width) for table in tables)
        self.projections = nn.ModuleList(Dense(length, _PROJECTION * width) for length in self.lengths)
        columns = [featurizer.bags[table["bag"]].column for table in tables]
        self.sources = [columns[index] for index in self.direct for _ in range(width)]
        self.sources += [name for name, _ in featurizer.vectors for _ in range(_PROJECTION * width)]
        self.sources += [columns[other] for _, other in self.pairs for _ in range(width)]
        for index in sorted({index for pair in self.pairs for index in pair}):
            self.tables[index].data[1:].normal_(std=0.1)  # A product of zeros would never move.

    def forward(self, features: Features, noise: Noise | None) -> list[Tensor]:
        """Blocks of `[rows, len(sources)]`."""
        tokens, start, bags = features.tokens, 0, []
        tokens = tokens.masked_fill(noise.uniform(tokens) < _TOKEN_DROPOUT, 0) if noise else tokens
        for table, width in zip(self.tables, self.widths, strict=True):
            each, start = table.index_select(0, tokens[:, start : start + width].flatten()), start + width
            pooled = each if width == 1 else each.unflatten(0, (-1, width)).sum(1) * width**-0.5
            bags.append(pooled.to(features.dense.dtype))
        vectors = features.vectors.split(self.lengths, 1) if self.lengths else ()
        projected = [layer(each.contiguous()) for layer, each in zip(self.projections, vectors, strict=True)]
        products = [bags[one] * bags[other] for one, other in self.pairs]
        return [*(bags[index] for index in self.direct), *projected, *products]
