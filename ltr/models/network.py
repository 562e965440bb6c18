"""The network: transformed features to one score a member."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from ltr.config import ModelConfig
from ltr.models.attention import Attention
from ltr.models.categories import Embeddings
from ltr.models.dense import Dense
from ltr.models.layout import Layout
from ltr.models.randomness import Perturbation

_HEAD_SCALE = 0.1  # Scores start nearly equal, so that the first gradients are calm.
_SCORED_ALONE = 0.1
_LEAST_SPREAD = 0.1  # Keeps a feature that is almost constant within a list from being blown up.


class Network(nn.Module):
    """`gaps` are the features that were ever missing in training. Each gets a flag beside its value."""

    gaps: Tensor
    offset: Tensor

    def __init__(
        self, config: ModelConfig, features: int, gaps: Sequence[int], vocabularies: Sequence[Sequence[str]]
    ) -> None:
        super().__init__()
        self.config, self.features = config, features
        self.members = members = config.members if config.hidden else 1
        self.register_buffer("gaps", torch.tensor(gaps, dtype=torch.long), persistent=False)
        self.embeddings = Embeddings(vocabularies, config.embedding)
        read = features * (1 + config.relative) + len(gaps) + len(vocabularies) * config.embedding
        width = read + 2 * features * len(config.frequencies)
        self.layers = nn.ModuleList()
        for size in config.hidden:
            # All members read the same input, so their first layers are one wide product.
            self.layers.append(Dense(width, size, members) if self.layers else Dense(width, size * members))
            width = size
        self.hidden_width = width * members
        self.head = nn.Parameter(torch.empty(members, width).uniform_(-1, 1) * _HEAD_SCALE * width**-0.5)
        # It cannot change an order, so it is set once for pointwise losses and never learned.
        self.register_buffer("offset", torch.zeros(()))
        if config.type == "attention":
            self.attention = Attention(config.attention, read)
            self.cross = Dense(config.attention.width, self.hidden_width)
            self.cross.weight.data.mul_(_HEAD_SCALE)

    def forward(
        self, x: Tensor, slots: Tensor, layout: Layout, perturbation: Perturbation | None = None
    ) -> tuple[Tensor, Tensor]:
        """Scores `[members, rows]` in float32, and the last hidden layer `[rows, hidden_width]`."""
        return self.score_rows(*self.read_lists(x, slots, layout, perturbation), perturbation)

    def read_lists(
        self, x: Tensor, slots: Tensor, layout: Layout, perturbation: Perturbation | None = None
    ) -> tuple[list[Tensor], Tensor | None]:
        """The part that needs whole lists. It gives the inputs, and what attention found for each row."""
        flags = [x.index_select(1, self.gaps).isnan().to(x.dtype)] if len(self.gaps) else []
        inputs = [x.nan_to_num(0.0)]
        if self.config.relative and self.features:
            centered = inputs[0].float() - layout.mean(inputs[0].float())
            inputs.append((centered / (layout.mean(centered * centered).sqrt() + _LEAST_SPREAD)).to(x.dtype))
            if perturbation:  # Some rows go without, so that the model can also score a row alone.
                inputs[1] = inputs[1] * (perturbation.chances(x[:, :1]) > _SCORED_ALONE)
        if perturbation:
            inputs = [perturbation.add_noise(values) for values in inputs]
        inputs += flags
        if self.embeddings.tables:
            inputs.append(
                self.embeddings(slots, perturbation.chances(slots) if perturbation else None).to(x.dtype)
            )
        return inputs, self.attention(_joined(inputs), layout) if self.config.type == "attention" else None

    def score_rows(
        self, inputs: list[Tensor], context: Tensor | None, perturbation: Perturbation | None = None
    ) -> tuple[Tensor, Tensor]:
        """The part that takes each row alone."""
        angles = [inputs[0] * frequency for frequency in self.config.frequencies if self.features]
        x = _joined([*inputs, *(angle.sin() for angle in angles), *(angle.cos() for angle in angles)])
        for layer in self.layers:
            x = layer(x).relu() if self.config.activation == "relu" else silu(layer(x))
            if perturbation:
                x = perturbation.drop(x)
        if context is not None:  # The latent cross of Qin et al. 2021.
            x = x * (1 + self.cross(context))
        scores = (x.unflatten(1, self.head.shape) * self.head.to(x.dtype)).sum(-1)
        return scores.float().T + self.offset, x


def _joined(columns: list[Tensor]) -> Tensor:
    columns = [column for column in columns if column.shape[1]]
    return columns[0] if len(columns) == 1 else torch.cat(columns, 1)
