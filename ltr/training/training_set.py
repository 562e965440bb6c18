"""The lists that training learns from, encoded once and sampled anew each epoch."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ltr.batching.batches import Batch, Epoch
from ltr.batching.padding import to_device
from ltr.batching.sampling import Sampler
from ltr.config import Config
from ltr.data.dataset import Dataset, chunks, offsets_of
from ltr.data.matrix import zeros
from ltr.errors import InputError
from ltr.feedback import position_buckets
from ltr.models.features import CHUNK_ROWS, Features
from ltr.models.fitting import TrainingFeatures
from ltr.models.layout import Packed
from ltr.models.scorer import Scorer
from ltr.training.devices import fits_on


def trainable_lists(data: Dataset) -> Dataset:
    if not (useful := data.has_distinct_labels & (data.weights > 0)).any():
        raise InputError(f"{data}: every query with more than one label value has weight 0. Weight some.")
    return data.select(useful)


class TrainingSet:
    """It keeps no raw features, so the caller can free them."""

    def __init__(self, features: TrainingFeatures, model: Scorer, config: Config, dtype: torch.dtype) -> None:
        data, self._dtype, self._device = features.data, dtype, model.device
        self._features = self._rescaled(features, model)
        self.data = data = replace(data, table=replace(data.table, blocks={}))
        self._labels, factors = data.feedback.targets(data.offsets, config.data.min_propensity)
        self._weights = (data.weights / data.weights.max() * factors).astype(np.float32)
        self._top_label = model.evaluator.top_label if model.evaluator.top_label > 0 else 1.0
        max_docs = int(config.sampling.max_docs) if config.sampling.max_docs else None
        negatives = config.sampling.negatives_per_positive
        if config.data.preferences:  # A sample could lose one side of a preference.
            max_docs = negatives = None
        self._sampler = Sampler(self._labels, data.offsets, negatives, max_docs)

    def _rescaled(self, features: TrainingFeatures, model: Scorer) -> Features:
        # Rescaled features are small numbers, so 16 bits hold them and halve this second copy.
        floats = torch.float16 if self._dtype == torch.float32 else self._dtype
        count, first = len(features.data.rows), features.take(slice(1))
        layouts = zip(
            (each.shape[1] for each in first), (floats, torch.int32, floats, torch.int32), strict=True
        )
        if fits_on(self._device, 2 * count * sum(each.shape[1] for each in first)):
            stored = [torch.empty(count, width, dtype=dtype, device=self._device) for width, dtype in layouts]
        else:
            arrays = ((zeros(count, width, f"i{dtype.itemsize}"), dtype) for width, dtype in layouts)
            stored = [
                torch.from_numpy(array).view(dtype) if array.size else torch.empty(array.shape, dtype=dtype)
                for array, dtype in arrays
            ]
        for _, rows in chunks(features.data.offsets, CHUNK_ROWS):
            raw = Features(*(to_device(each, self._device) for each in features.take(rows)))
            for whole, part in zip(stored, model.encoder.rescale(raw), strict=True):
                whole[rows] = part
        return Features(*stored)

    def inputs(self, batch: Batch) -> tuple[Features, Packed]:
        """Gathered where the data lives, which is the device if it had room."""
        rows = to_device(batch.rows, self._features.dense.device)
        dense, tokens, vectors, pairs = (
            to_device(each.index_select(0, rows), self._device) for each in self._features
        )
        layout = Packed(batch.lengths, len(rows), self._device, batch.keep)
        return Features(dense.to(self._dtype), tokens, vectors.to(self._dtype), pairs), layout

    def position_buckets(self, batch: Batch) -> Tensor:
        positions = self.data.feedback.biased_positions
        assert positions is not None
        return to_device(position_buckets(positions[batch.rows]), self._device)

    def sample(self, random: np.random.Generator) -> Epoch:
        data, keep = self.data, self._sampler.draw(random)
        if data.table.keep is not None:
            keep *= data.table.keep[data.rows]
        rows = np.flatnonzero(keep)
        return Epoch(
            rows=rows,
            offsets=offsets_of(np.add.reduceat(keep > 0, data.offsets[:-1], dtype=np.int64)),
            labels=self._labels[rows],
            keep=keep[rows] if (keep < 1).any() else None,
            tie_keys=random.random(len(rows), np.float32),
            weights=self._weights,
            feedback=data.feedback,
            top_label=self._top_label,
            device=self._device,
        )
