"""The whole model: encoder, backbone and head. It has one forward pass, for training, scoring and export."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ltr import own
from ltr.batching.padding import rounded_rows, to_device
from ltr.columns.unseen import check_known
from ltr.data.dataset import Dataset
from ltr.data.drift import warn_of_broken
from ltr.metric_names import DEFAULT_METRICS
from ltr.metrics import Evaluation, Evaluator
from ltr.models.backbones.own import OwnBackbone
from ltr.models.encoder import Encoder
from ltr.models.features import CHUNK_ROWS, Features
from ltr.models.layout import Layout, Packed
from ltr.models.noise import Noise
from ltr.models.position_bias import PositionBias
from ltr.models.spec import ModelSpec
from ltr.registry import BACKBONES, load

Chunk = tuple[np.ndarray, Features]


class Head(nn.Module):
    """Maps `[rows, members * width]` to float32 scores `[members, rows]`."""

    offset: Tensor
    identity: Tensor

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        # Scores start nearly equal, so that the first gradients are small.
        self.weight = nn.Parameter(torch.empty(members, width).uniform_(-1, 1) * 0.1 * width**-0.5)
        # It cannot change an order, so it is set once for pointwise losses and never learned.
        self.register_buffer("offset", torch.zeros(()))
        self.register_buffer("identity", torch.eye(members)[:, :, None], persistent=False)

    def forward(self, hidden: Tensor) -> Tensor:
        # One product with a block-diagonal matrix, since elementwise ones would pass over `hidden` thrice.
        blocks = (self.identity * self.weight).flatten(1).to(hidden.dtype)
        return (blocks @ hidden.T).float() + self.offset


class Scorer(nn.Module):
    """`record` is its training config, and `history` its epochs. Nothing here depends on them."""

    def __init__(self, spec: ModelSpec, record: dict[str, Any]) -> None:
        super().__init__()
        self.spec, self.record, self.history = spec, record, list[dict[str, Any]]()
        self.encoder = Encoder(spec)
        name = spec.architecture.type
        self.backbone: Any = (OwnBackbone if own.is_own(name) else load(BACKBONES, name, "backbone"))(
            self.encoder, spec.architecture
        )
        self.head = Head(self.backbone.members, self.backbone.width)
        if own.is_own(name) and self.backbone.width == 1:  # It gives the score itself.
            self.head.weight.requires_grad_(False).fill_(1)
        self.position_bias = PositionBias(*spec.positions) if spec.positions else None
        self.eval()

    def forward(
        self, features: Features, layout: Layout, noise: Noise | None = None, max_rows: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each member's scores `[members, rows]`, and the backbone's output.

        `max_rows` bounds the memory for a long list. The backbone's output is then only its last chunk's.
        """
        return self.score_blocks(self.encoder.contextualize(features, layout, noise), layout, noise, max_rows)

    def score_blocks(
        self,
        blocks: Sequence[Tensor],
        layout: Layout,
        noise: Noise | None = None,
        max_rows: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The rest of `forward`, from what the encoder's `contextualize` gives."""
        whole = max_rows is None or self.backbone.reads_lists
        scores = []
        for chunk in [blocks] if whole else zip(*(block.split(max_rows) for block in blocks), strict=True):
            scores.append(self.head(hidden := self.backbone(self.encoder(chunk), layout, noise)))
        joined = torch.cat(scores, 1) if len(scores) > 1 else scores[0]
        if cross_encoder := self.encoder.cross_encoder:
            joined = joined + cross_encoder.gain * blocks[-1].T
        return joined, hidden

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def on_cpu(self) -> Scorer:
        """Itself, or a copy if it is on a GPU."""
        return self if self.device.type == "cpu" else copy.deepcopy(self).cpu()

    @property
    def evaluator(self) -> Evaluator:
        """Measures as training did, with the position bias learned so far.

        A metric of the user's own is left out until they ask for it.
        """
        metrics = list(filter(own.is_allowed, self.spec.evaluator.metrics)) or DEFAULT_METRICS
        return replace(
            self.spec.evaluator,
            metrics=metrics,
            curve=self.position_bias.curve() if self.position_bias else None,
        )

    @property
    def reads_lists(self) -> bool:
        """Whether a row's score depends on the other rows of its list."""
        return bool(self.backbone.reads_lists or self.spec.architecture.relative)

    def features(self, data: Dataset) -> Iterator[Chunk]:
        """For each chunk of whole lists, their lengths and their rescaled features."""
        featurizer = self.encoder.featurizer
        for lists, _, encoded in featurizer.encoded(data, self.device) if len(data) else ():
            features = Features(*(to_device(each, self.device) for each in featurizer.features(encoded)))
            yield data.lengths[lists], self.encoder.rescale(features)

    def packed(self, lengths: np.ndarray, features: Features) -> tuple[Features, Packed]:
        """A chunk with filler rows up to a size that is quick, and its layout."""
        filler = rounded_rows(len(features.dense)) - len(features.dense)
        filled = Features(*(pad(each, (0, 0, 0, filler)) for each in features))
        return filled, Packed.of(lengths, filler, self.device)

    @torch.no_grad()
    def score_features(self, chunks: Iterable[Chunk]) -> np.ndarray:
        max_rows = CHUNK_ROWS[self.device.type]
        scores = [
            self(*self.packed(lengths, features), max_rows=max_rows)[0].mean(0)[: len(features.dense)]
            for lengths, features in chunks
        ]
        return torch.cat(scores).cpu().numpy() if scores else np.empty(0, np.float32)

    def check(self, data: Dataset) -> None:
        """For data that a user brings: refuse recoded categories, and warn of columns that have broken."""
        check_known(data, self.spec.stable, self.encoder.featurizer.kinds.values())
        warn_of_broken(self.spec.profiles, data)

    def remembering(self) -> AbstractContextManager[None]:
        """For scoring the same texts many times over, while the weights stay as they are."""
        return self.encoder.cross_encoder.remembering() if self.encoder.cross_encoder else nullcontext()

    def score(self, data: Dataset) -> np.ndarray:
        """float32 scores in list order: the mean over the members."""
        return data.shard.whole(self.score_features(self.features(data.local())))

    def evaluate(self, data: Dataset, scores: np.ndarray | None = None) -> Evaluation:
        """`scores` are its own, if they are known."""
        self.check(data)
        return self.evaluator(data, self.score(data) if scores is None else scores)
