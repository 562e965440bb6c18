"""The lists that training learns from, transformed once and redrawn each epoch."""

import numpy as np
import torch
from torch import Tensor

from ltr.config import SamplingConfig
from ltr.data.batching import Epoch
from ltr.data.dataset import Dataset, offsets_of
from ltr.data.sampling import Sampler
from ltr.models.scorer import Scorer


class TrainingSet:
    def __init__(self, data: Dataset, scorer: Scorer, sampling: SamplingConfig, dtype: torch.dtype) -> None:
        self.data = data = data.select(data.teaches)
        self._sampler = Sampler(data.labels, data.offsets, sampling)
        self._dtype, self._device = dtype, scorer.device
        # Transformed features are small numbers, so 16 bits hold them and halve this second copy.
        storage = torch.float16 if dtype == torch.float32 else dtype
        self._inputs = torch.empty(
            len(data.rows), data.source.features.shape[1], dtype=storage, device=self._device
        )
        for stretch, inputs in scorer.encode(data):
            self._inputs[stretch] = inputs

    def inputs(self, rows: Tensor) -> Tensor:
        return self._inputs.index_select(0, rows).to(self._dtype)

    def draw(self, random: np.random.Generator) -> Epoch:
        data = self.data
        keep = self._sampler.draw(random)
        if data.source.keep is not None:
            keep *= data.source.keep[data.rows]
        rows = np.flatnonzero(keep)
        return Epoch(
            rows=rows,
            offsets=offsets_of(np.add.reduceat(keep > 0, data.offsets[:-1], dtype=np.int64)),
            labels=data.labels[rows],
            keep=keep[rows] if (keep < 1).any() else None,
            lottery=random.random(len(rows), np.float32),
            weights=np.ones(len(data), np.float32),
            device=self._device,
        )
