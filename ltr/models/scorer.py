"""The whole model, and the one path by which it scores data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ltr.config import Config
from ltr.data.batching import rounded_rows
from ltr.data.dataset import Dataset, Schema, runs_within
from ltr.models.mlp import MLP
from ltr.models.transform import FIT_ROWS, FeatureTransform

_BLOCK_ROWS = 2048  # Few enough to stay in the processor's cache.


@dataclass(frozen=True)
class Facts:
    """What a model keeps of its training data, apart from tensors."""

    schema: Schema
    gaps: Sequence[int]
    top_label: float


class Scorer(nn.Module):
    def __init__(self, config: Config, facts: Facts) -> None:
        super().__init__()
        self.config, self.facts = config, facts
        features = len(facts.schema.features)
        self.transform = FeatureTransform(config.model.transform, features)
        self.network = MLP(config.model, features, facts.gaps)

    @classmethod
    def untrained(cls, config: Config, train: Dataset) -> "Scorer":
        """Random weights, behind a transform that is fitted to `train`."""
        rows = train.rows
        if len(rows) > FIT_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, FIT_ROWS, replace=False))
        sample = train.source.features[rows]
        gaps = np.flatnonzero(np.isnan(sample).any(0)).tolist()
        scorer = cls(config, Facts(train.source.schema, gaps, float(train.labels.max())))
        scorer.transform.fit(sample)
        return scorer

    @property
    def device(self) -> torch.device:
        return self.transform.center.device

    def encode(self, data: Dataset) -> Iterator[tuple[slice, Tensor]]:
        """The network's input for stretches of `data.rows`."""
        for lists in runs_within(data.offsets, _BLOCK_ROWS):
            stretch = slice(data.offsets[lists.start], data.offsets[lists.stop])
            raw = torch.from_numpy(data.source.features[data.rows[stretch]]).to(self.device)
            yield stretch, self.transform(raw)

    @torch.no_grad()
    def score(self, data: Dataset) -> np.ndarray:
        """float32 scores in the order of `data.rows`."""
        scores = torch.empty(len(data.rows), device=self.device)
        for stretch, inputs in self.encode(data):
            for block, result in zip(
                inputs.split(_BLOCK_ROWS), scores[stretch].split(_BLOCK_ROWS), strict=True
            ):
                filled = pad(block, (0, 0, 0, rounded_rows(len(block)) - len(block)))
                result.copy_(self.network(filled)[0].mean(0)[: len(block)])
        return scores.cpu().numpy()
