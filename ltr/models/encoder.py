"""The encoder: from a table's columns, whatever their kinds, to the backbone's input."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ltr.columns.kind import Kind, kind_named
from ltr.data.table import Schema, Table
from ltr.models.embeddings import Embeddings
from ltr.models.layout import Layout
from ltr.models.noise import Noise
from ltr.models.spec import ModelSpec
from ltr.models.transform import FeatureTransform

_RELATIVE_DROPOUT = 0.1  # Rows that train without list-relative features, so that one can be scored alone.
_MIN_STD = 0.1  # Keeps a feature that is almost constant within a list from being blown up.


class Features(NamedTuple):
    """The part of the encoding that training does not change, so that it can be computed once."""

    dense: Tensor  # [rows, dense features], NaN where missing
    tokens: Tensor  # [rows, token columns]


class Columns:
    """A schema's columns, with each kind's fitted state."""

    def __init__(self, schema: Schema, fitted: Mapping[str, dict[str, Any]]) -> None:
        self.kinds: dict[str, Kind] = {
            kind: kind_named(kind)(names, **fitted[kind]) for kind, names in schema.by_kind().items()
        }
        self.dense = [name for kind in self.kinds.values() for name in kind.dense]
        self.tokens = {name: size for kind in self.kinds.values() for name, size in kind.tokens.items()}

    def gather(self, table: Table) -> Callable[[np.ndarray], list[np.ndarray]]:
        """A function from row numbers to one input for each kind."""
        functions = [kind.gather(table.blocks[name]) for name, kind in self.kinds.items()]
        return lambda rows: [function(rows) for function in functions]

    def encode(self, inputs: Sequence[Tensor]) -> Features:
        """The dense features are still on their raw scales."""
        encoded = (kind.encode(each) for kind, each in zip(self.kinds.values(), inputs, strict=True))
        return Features(*map(_concatenated, zip(*encoded, strict=True)))


class Encoder(nn.Module):
    """`features`, `contextualize` and `forward` are its three stages.

    `sources` names the column behind each entry of the output. The periodic ones start at `periodic_start`.
    """

    missing: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.architecture = architecture = spec.architecture
        self.columns = columns = Columns(spec.schema, spec.fitted)
        self.transform = FeatureTransform(architecture.transform, len(columns.dense))
        self.embeddings = Embeddings(list(columns.tokens.values()), architecture.embedding)
        self.register_buffer("missing", torch.tensor(spec.missing, dtype=torch.long), persistent=False)
        self.sources = columns.dense * (2 if architecture.relative else 1)
        self.sources += [columns.dense[index] for index in spec.missing]
        self.sources += [name for name in columns.tokens for _ in range(architecture.embedding)]
        self.periodic_start = len(self.sources)
        self.sources += columns.dense * 2 * len(architecture.frequencies)

    def features(self, inputs: Sequence[Tensor]) -> Features:
        dense, tokens = self.columns.encode(inputs)
        return Features(self.transform(dense), tokens)

    def contextualize(self, features: Features, layout: Layout, noise: Noise | None) -> list[Tensor]:
        """The stage that needs whole lists. It gives blocks of the output, the dense features first."""
        x, tokens = features
        indicators = [x.index_select(1, self.missing).isnan().to(x.dtype)] if len(self.missing) else []
        blocks = [x.nan_to_num(0.0)]
        if self.architecture.relative and self.columns.dense:
            centered = blocks[0].float() - layout.mean(blocks[0].float())
            relative = (centered / (layout.mean(centered * centered).sqrt() + _MIN_STD)).to(x.dtype)
            blocks.append(relative * (noise.uniform(x[:, :1]) > _RELATIVE_DROPOUT) if noise else relative)
        blocks = [noise.add_gaussian(block) if noise else block for block in blocks] + indicators
        return [*blocks, self.embeddings(tokens, noise).to(x.dtype)] if self.columns.tokens else blocks

    def forward(self, blocks: Sequence[Tensor]) -> Tensor:
        """`[rows, len(sources)]`. This stage takes each row alone."""
        angles = [blocks[0] * frequency for frequency in self.architecture.frequencies if self.columns.dense]
        periodic = [angle.sin() for angle in angles] + [angle.cos() for angle in angles]
        return _concatenated([*blocks, *periodic])


def _concatenated(blocks: Sequence[Tensor]) -> Tensor:
    filled = [block for block in blocks if block.shape[1]] or [blocks[0]]
    return filled[0] if len(filled) == 1 else torch.cat(filled, 1)
