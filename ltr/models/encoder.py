"""The encoder: from a table's columns, whatever their kinds, to the backbone's input."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ltr.models.embeddings import Embeddings
from ltr.models.features import Features, Featurizer, concatenated
from ltr.models.layout import Layout
from ltr.models.noise import Noise
from ltr.models.pretrained.finetuned import FineTuned
from ltr.models.spec import ModelSpec
from ltr.models.transform import FeatureTransform

_RELATIVE_DROPOUT = 0.1  # Rows that train without list-relative features, so that lists of one score well.
_MIN_STD = 0.1  # Keeps a feature that is almost constant within a list from being blown up.
# Sines are not monotone, so a constrained feature gets its nonlinear forms from hinges at these z-scores.
_HINGES = (-1.0, 0.0, 1.0, 2.0)


class Encoder(nn.Module):
    """After the `featurizer`, its stages are `rescale`, `contextualize` and `forward`.

    `sources` names the column behind each entry of the output. The periodic ones and the hinges start at
    `periodic_start`. `directions` has 1 or -1 for an entry that the score must rise or fall with, and else 0.
    """

    missing: Tensor
    free: Tensor
    constrained: Tensor  # The dense features in which the score is monotone.
    noise_scale: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.architecture = architecture = spec.architecture
        self.featurizer = Featurizer(spec.schema, spec.fitted)
        dense = self.featurizer.dense
        self.transform = FeatureTransform(architecture.transform, len(dense))
        self.embeddings = Embeddings(self.featurizer, architecture.embedding)
        self.register_buffer("missing", torch.tensor(spec.missing, dtype=torch.long), persistent=False)
        directions = spec.schema.directions(architecture.monotone)
        directions += [0] * (len(dense) - len(directions))
        free, constrained = (
            [at for at, each in enumerate(directions) if bool(each) == side] for side in (0, 1)
        )
        for name, indices in (("free", free), ("constrained", constrained)):
            self.register_buffer(name, torch.tensor(indices, dtype=torch.long), persistent=False)
        self.sources = [*dense, *dense] if architecture.relative else [*dense]
        self.sources += [*(dense[index] for index in spec.missing), *self.embeddings.sources]
        self.cross_encoder = None
        if (pretrained := self.featurizer.pretrained) and pretrained.finetuned:
            self.cross_encoder = FineTuned(pretrained.finetuned)
            self.sources += [pretrained.name] * (1 + architecture.relative)
        self.register_buffer("noise_scale", torch.ones(len(dense)))
        self.periodic_start = len(self.sources)
        self.sources += [dense[index] for index in free] * 2 * len(architecture.frequencies)
        hinged = constrained * len(_HINGES) if architecture.hidden else []
        self.directions = directions * (1 + architecture.relative)
        self.directions += [0] * (len(self.sources) - len(self.directions)) + [
            directions[index] for index in hinged
        ]
        self.sources += [dense[index] for index in hinged]

    def rescale(self, features: Features) -> Features:
        return features._replace(dense=self.transform(features.dense))

    def contextualize(self, features: Features, layout: Layout, noise: Noise | None) -> list[Tensor]:
        """The stage that needs whole lists. It gives blocks of the output, the dense features first."""
        x = features.dense
        indicators = [x.index_select(1, self.missing).isnan().to(x.dtype)] if len(self.missing) else []
        blocks = [x.nan_to_num(0.0)]
        if self.architecture.relative and self.featurizer.dense:
            centered = blocks[0].float() - layout.mean(blocks[0].float())
            spread = layout.mean(centered * centered).sqrt() + _MIN_STD
            if self.architecture.monotone:  # Through the spread, a document's gain could lift the others.
                spread = spread.index_fill(1, self.constrained, 1)
            relative = (centered / spread).to(x.dtype)
            blocks.append(relative * (noise.uniform(x[:, :1]) > _RELATIVE_DROPOUT) if noise else relative)
        blocks = [noise.add_gaussian(block, self.noise_scale) for block in blocks] if noise else blocks
        blocks += indicators
        blocks += self.embeddings(features, noise) if self.embeddings.sources else []
        if self.cross_encoder:  # Its logits are the last block, which the scorer reads too.
            logits = self.cross_encoder(features.pairs, x.dtype)
            blocks += [logits - layout.mean(logits), logits] if self.architecture.relative else [logits]
        return blocks

    def forward(self, blocks: Sequence[Tensor]) -> Tensor:
        """`[rows, len(sources)]`. This stage takes each row alone."""
        x, hinges = blocks[0].index_select(1, self.free) if len(self.constrained) else blocks[0], []
        if len(self.constrained) and self.architecture.hidden:
            monotone = blocks[0].index_select(1, self.constrained)
            hinges = [(monotone - at).clamp(max=0) if at < 0 else (monotone - at).relu() for at in _HINGES]
        angles = [x * frequency for frequency in self.architecture.frequencies if len(self.free)]
        periodic = [*(angle.sin() for angle in angles), *(angle.cos() for angle in angles)]
        return concatenated([*(block.to(x.dtype) for block in blocks), *periodic, *hinges])
