"""The lists that training learns from, encoded once and sampled anew each epoch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ltr.batching.batches import Batch, Epoch
from ltr.batching.padding import to_device
from ltr.batching.plans import Plan, plans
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
    if not all(data.group.all_gather(bool(data.is_local[useful].any()))):
        cause = (
            f"one of the {data.group.world_size} processes holds none of the {useful.sum():,} training lists"
        )
        raise InputError(f"{data}: {cause}. Start fewer processes.")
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
        self._batch_size = int(config.train.batch_size)
        if (positions := data.feedback.biased_positions) is not None:
            self._buckets = to_device(position_buckets(data.shard.local(positions)), self._device)
        max_docs = int(config.sampling.max_docs) if config.sampling.max_docs else None
        negatives = config.sampling.negatives_per_positive
        if config.data.preferences:  # A sample could lose one side of a preference.
            max_docs = negatives = None
        self._sampler = Sampler(self._labels, data.offsets, negatives, max_docs)
        self._kept: dict[str, Tensor] = {}

    def _rescaled(self, features: TrainingFeatures, model: Scorer) -> Features:
        # Rescaled features are small numbers, so 16 bits hold them and halve this second copy.
        floats = torch.float16 if self._dtype == torch.float32 else self._dtype
        count, first = len(features.local.rows), features.take(slice(1))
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
        for _, rows in chunks(features.local.offsets, CHUNK_ROWS[self._device.type]):
            raw = Features(*(to_device(each, self._device) for each in features.take(rows)))
            for whole, part in zip(stored, model.encoder.rescale(raw), strict=True):
                whole[rows] = part
        return Features(*stored)

    def draw(self, random: np.random.Generator) -> Epoch:
        if self._sampler.drops_rows or not self._kept:
            self._kept = {
                name: to_device(each, self._device) for name, each in self._kept_rows(random).items()
            }
        # Each process draws for all lists, so that the draws do not depend on the number of processes.
        tie_keys = random.random(self._lengths.sum(), np.float32)[self.data.is_local.repeat(self._lengths)]
        columns = self._kept | {"tie_keys": to_device(tie_keys, self._device)}
        return Epoch(self.data.offsets, self.data.feedback, self._top_label, **columns)

    def _kept_rows(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        data, keep = self.data, self._sampler.draw(random)
        if data.table.keep is not None:
            keep *= data.table.keep[data.rows]
        self._lengths = np.add.reduceat(keep > 0, data.offsets[:-1], dtype=np.int64)
        self._offsets = offsets_of(self._lengths * data.is_local)
        rows = np.flatnonzero(keep := data.shard.local(keep))
        columns = {"rows": rows, "labels": data.shard.local(self._labels)[rows]}
        is_sampled = self._sampler.drops_rows or data.table.keep is not None
        return columns | {"keep": keep[rows]} if is_sampled else columns

    def plans(self, lists: np.ndarray) -> Iterator[Plan]:
        """This process's forward passes of the update on `lists`."""
        total_weight = self._weights[lists].sum()
        for start in range(0, len(lists), self._batch_size):
            chosen = lists[start : start + self._batch_size]
            chosen = chosen[self.data.is_local[chosen]]
            weights = self._weights[chosen] / total_weight
            yield from plans(chosen, weights, self._offsets, self._device.type)

    def inputs(self, batch: Batch) -> tuple[Features, Packed]:
        """Gathered where the data lives, which is the device if it had room."""
        rows = batch.rows.to(self._features.dense.device)
        dense, tokens, vectors, pairs = (
            to_device(each.index_select(0, rows), self._device) for each in self._features
        )
        layout = Packed(batch.lengths, len(rows), batch.keep)
        return Features(dense.to(self._dtype), tokens, vectors.to(self._dtype), pairs), layout

    def position_buckets(self, batch: Batch) -> Tensor:
        return self._buckets.index_select(0, batch.rows)
