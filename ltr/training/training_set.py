"""The lists that training learns from, transformed once and redrawn each epoch."""

import numpy as np
import torch
from torch import Tensor

from ltr.config import Config
from ltr.data.batching import Batch, Epoch, to_device
from ltr.data.clicks import propensities, slots_of
from ltr.data.dataset import Dataset, offsets_of
from ltr.data.matrix import zeros
from ltr.data.sampling import Sampler
from ltr.errors import InputError
from ltr.models.layout import Packed
from ltr.models.scorer import Scorer
from ltr.training.devices import fits_on


class TrainingSet:
    """It keeps no raw features, so the caller can free them."""

    def __init__(self, data: Dataset, scorer: Scorer, config: Config, dtype: torch.dtype) -> None:
        if not (useful := data.teaches & (data.weights > 0)).any():
            raise InputError(f"{data.source.name}: every list that holds an order has weight 0. Weigh some.")
        data = data.select(useful)
        self._dtype, self._device = dtype, scorer.device
        self._encode(data, scorer)
        self.data = data = data.without_features()
        self._pairs = data.pairs if data.source.preferences else None
        self._labels = np.zeros(len(data.rows), np.float32) if self._pairs else data.labels
        self._weights = (data.weights / data.weights.max()).astype(np.float32)
        if (seen := propensities(data, None, config.data.min_propensity)) is not None:
            self._weigh_by_inverse(seen)
        self._shown = slots_of(data.source.numbers["position"][data.rows]) if scorer.examination else None
        self._sampler = None if self._pairs else Sampler(self._labels, data.offsets, config.sampling)

    def _encode(self, data: Dataset, scorer: Scorer) -> None:
        # Transformed features are small numbers, so 16 bits hold them and halve this second copy.
        storage = torch.float16 if self._dtype == torch.float32 else self._dtype
        shape = len(data.rows), data.source.features.shape[1]
        if fits_on(self._device, 2 * shape[0] * shape[1]):
            self._features = torch.empty(shape, dtype=storage, device=self._device)
        else:
            self._features = torch.from_numpy(zeros(*shape, np.float16)).view(storage)
        self._slots = self._features.new_empty(shape[0], len(data.source.categories), dtype=torch.int32)
        for lists, features, slots in scorer.encode(data):
            rows = slice(data.offsets[lists.start], data.offsets[lists.stop])
            self._features[rows], self._slots[rows] = features, slots

    def _weigh_by_inverse(self, seen: np.ndarray) -> None:
        """Divide gains by propensities. A loss scales a list's gains to 1, so its weight undoes that."""
        gains = np.expm1(np.log(2) * self._labels.clip(0, 100).astype(np.float64))
        self._labels = np.log2(1 + gains / seen).astype(np.float32)
        starts = self.data.offsets[:-1]
        before, after = np.add.reduceat(gains, starts), np.add.reduceat(gains / seen, starts)
        self._weights *= np.divide(after, before, out=np.ones(len(starts)), where=before > 0)

    def inputs(self, batch: Batch) -> tuple[Tensor, Tensor, Packed]:
        """Gathered where the data lives, which is the device if it had room."""
        rows = to_device(batch.rows, self._features.device)
        features, slots = (
            to_device(x.index_select(0, rows), self._device) for x in (self._features, self._slots)
        )
        return features.to(self._dtype), slots, Packed(batch.lengths, len(rows), self._device, batch.keep)

    def shown(self, batch: Batch) -> Tensor:
        """The slot of each row's position."""
        assert self._shown is not None
        return to_device(self._shown[batch.rows], self._device)

    def draw(self, random: np.random.Generator) -> Epoch:
        data = self.data
        keep = self._sampler.draw(random) if self._sampler else np.ones(len(data.rows), np.float32)
        if data.source.keep is not None:
            keep *= data.source.keep[data.rows]
        rows = np.flatnonzero(keep)
        return Epoch(
            rows=rows,
            offsets=offsets_of(np.add.reduceat(keep > 0, data.offsets[:-1], dtype=np.int64)),
            labels=self._labels[rows],
            keep=keep[rows] if (keep < 1).any() else None,
            lottery=random.random(len(rows), np.float32),
            weights=self._weights,
            pairs=self._pairs,
            device=self._device,
        )
