"""The lists that training learns from, encoded once and sampled anew each epoch."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ltr.batching.batches import Batch, Epoch
from ltr.batching.padding import to_device
from ltr.batching.sampling import Sampler
from ltr.config import Config
from ltr.data.dataset import Dataset, offsets_of
from ltr.data.matrix import zeros
from ltr.errors import InputError
from ltr.feedback import position_buckets
from ltr.models.encoder import Features
from ltr.models.layout import Packed
from ltr.models.scorer import Scorer
from ltr.training.devices import fits_on


class TrainingSet:
    """It keeps no raw features, so the caller can free them."""

    def __init__(self, data: Dataset, model: Scorer, config: Config, dtype: torch.dtype) -> None:
        if not (useful := data.has_distinct_labels & (data.weights > 0)).any():
            raise InputError(
                f"{data}: every query with more than one label value has weight 0. Give some a weight."
            )
        data = data.select(useful)
        self._dtype, self._device = dtype, model.device
        self._features = self._encode(data, model)
        self.data = data = replace(data, table=replace(data.table, blocks={}))
        self._labels, factors = data.feedback.targets(data.offsets, config.data.min_propensity)
        self._weights = (data.weights / data.weights.max() * factors).astype(np.float32)
        self._top_label = model.evaluator.top_label if model.evaluator.top_label > 0 else 1.0
        max_docs = int(config.sampling.max_docs) if config.sampling.max_docs else None
        negatives = config.sampling.negatives_per_positive
        if config.data.preferences:  # A sample could lose one side of a preference.
            max_docs = negatives = None
        self._sampler = Sampler(self._labels, data.offsets, negatives, max_docs)

    def _encode(self, data: Dataset, model: Scorer) -> Features:
        # Transformed features are small numbers, so 16 bits hold them and halve this second copy.
        storage = torch.float16 if self._dtype == torch.float32 else self._dtype
        rows, columns = len(data.rows), model.encoder.columns
        if fits_on(self._device, 2 * rows * len(columns.dense)):
            dense = torch.empty(rows, len(columns.dense), dtype=storage, device=self._device)
        else:
            dense = torch.from_numpy(zeros(rows, len(columns.dense), np.float16)).view(storage)
        tokens = dense.new_empty(rows, len(columns.tokens), dtype=torch.int32)
        for _, chunk, features in model.features(data):
            dense[chunk], tokens[chunk] = features
        return Features(dense, tokens)

    def inputs(self, batch: Batch) -> tuple[Features, Packed]:
        """Gathered where the data lives, which is the device if it had room."""
        rows = to_device(batch.rows, self._features.dense.device)
        dense, tokens = (to_device(each.index_select(0, rows), self._device) for each in self._features)
        layout = Packed(batch.lengths, len(rows), self._device, batch.keep)
        return Features(dense.to(self._dtype), tokens), layout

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
