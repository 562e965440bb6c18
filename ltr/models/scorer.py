"""The whole model: encoder, backbone and head. It has one forward pass, for training, scoring and export."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ltr.batching.padding import rounded_rows, to_device
from ltr.data.dataset import Dataset, chunks
from ltr.metrics import Evaluation, Evaluator
from ltr.models.encoder import Encoder, Features
from ltr.models.layout import Layout, Packed
from ltr.models.noise import Noise
from ltr.models.position_bias import PositionBias
from ltr.models.spec import ModelSpec
from ltr.registry import BACKBONES, load

_CHUNK_ROWS = {"cpu": 2048, "cuda": 65_536}  # On a CPU, few enough to stay in its cache.


class Head(nn.Module):
    """Maps `[rows, members * width]` to float32 scores `[members, rows]`."""

    offset: Tensor

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        # Scores start nearly equal, so that the first gradients are small.
        self.weight = nn.Parameter(torch.empty(members, width).uniform_(-1, 1) * 0.1 * width**-0.5)
        # It cannot change an order, so it is set once for pointwise losses and never learned.
        self.register_buffer("offset", torch.zeros(()))

    def forward(self, hidden: Tensor) -> Tensor:
        scores = (hidden.unflatten(1, self.weight.shape) * self.weight.to(hidden.dtype)).sum(-1)
        return scores.float().T + self.offset


class Scorer(nn.Module):
    """`record` is the config that it was trained with, which nothing here depends on."""

    def __init__(self, spec: ModelSpec, record: dict[str, Any]) -> None:
        super().__init__()
        self.spec, self.record = spec, record
        self.encoder = Encoder(spec)
        self.backbone = load(BACKBONES, spec.architecture.type, "backbone")(self.encoder, spec.architecture)
        self.head = Head(self.backbone.members, self.backbone.width)
        self.position_bias = PositionBias(*spec.positions) if spec.positions else None
        self.eval()

    def forward(
        self, features: Features, layout: Layout, noise: Noise | None = None, max_rows: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each member's scores `[members, rows]`, and the backbone's output.

        `max_rows` bounds the memory for a long list. The backbone's output is then only its last chunk's.
        """
        blocks = self.encoder.contextualize(features, layout, noise)
        whole = max_rows is None or self.backbone.reads_lists
        scores = []
        for chunk in [blocks] if whole else zip(*(block.split(max_rows) for block in blocks), strict=True):
            scores.append(self.head(hidden := self.backbone(self.encoder(chunk), layout, noise)))
        return torch.cat(scores, 1) if len(scores) > 1 else scores[0], hidden

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    @property
    def evaluator(self) -> Evaluator:
        """Measures as training did, with the position bias learned so far."""
        return replace(self.spec.evaluator, curve=self.position_bias.curve() if self.position_bias else None)

    @property
    def vocabulary_sizes(self) -> dict[str, int]:
        """Of the embedded columns that are in use."""
        columns = zip(self.encoder.columns.tokens.items(), self.encoder.embeddings.muted, strict=True)
        return {name: size for (name, size), muted in columns if not muted}

    def mute(self, column: str, muted: bool = True) -> None:
        """Score an embedded column as if all its values were unseen."""
        self.encoder.embeddings.muted[list(self.encoder.columns.tokens).index(column)] = muted

    def features(self, data: Dataset) -> Iterator[tuple[slice, slice, Features]]:
        """For each chunk of whole lists: its lists, its rows in list order, and their features."""
        gather = self.encoder.columns.gather(data.table)
        for lists, rows in chunks(data.offsets, _CHUNK_ROWS[self.device.type]):
            inputs = [to_device(each, self.device) for each in gather(data.rows[rows])]
            yield lists, rows, self.encoder.features(inputs)

    @torch.no_grad()
    def score(self, data: Dataset) -> np.ndarray:
        """float32 scores in list order: the mean over the members."""
        scores = torch.empty(len(data.rows), device=self.device)
        for lists, rows, features in self.features(data):
            count = len(features.dense)
            filled = Features(*(pad(each, (0, 0, 0, rounded_rows(count) - count)) for each in features))
            layout = Packed(data.lengths[lists], len(filled.dense), self.device)
            scores[rows] = self(filled, layout, max_rows=_CHUNK_ROWS[self.device.type])[0].mean(0)[:count]
        return scores.cpu().numpy()

    def evaluate(self, data: Dataset) -> Evaluation:
        return self.evaluator(data, self.score(data))
