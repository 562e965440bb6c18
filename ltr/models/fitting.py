"""Fit the features to the training lists: each kind's state, the records, and the ids to embed."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ltr.batching.padding import CPU
from ltr.columns.kind import Encoded, State, kind_named
from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.data.matrix import GrowingMatrix, zeros
from ltr.data.sharding import Rows, union
from ltr.errors import some
from ltr.models.features import Features, Featurizer, concatenated
from ltr.models.pretrained.columns import fit_pretrained
from ltr.models.probe import LinearProbe
from ltr.models.record_fitting import RecordFitter
from ltr.models.records import Record
from ltr.models.transform import FeatureTransform

log = logging.getLogger(__name__)
MAX_EMBEDDINGS = 1000  # Of one column, so that a step costs the same with any number of ids.
_MAX_FIT_ROWS, _MAX_FIT_CELLS = 50_000, 7_000_000
_FEW_VALUES = 100
_MIN_ROWS, _MIN_LISTS = 5, 10  # For an id's embedding, among few values and among many.


class TrainingFeatures:
    """The training lists' features. Their records are out of fold, so none holds its own row's label.

    `earlier` is the fitted state of a model to go on from. If it is `frozen`, it takes in no new values.
    The state is fitted to all of `data`, and the features are those of its `local` lists.
    """

    def __init__(
        self,
        config: Config,
        data: Dataset,
        earlier: Mapping[str, Any] | None = None,
        frozen: bool = False,
        device: torch.device = CPU,
    ) -> None:
        self.data, self.fitted, relative = data, dict(earlier or {}), config.model.relative is True
        self.local = data.local()
        for kind, block in () if frozen else data.table.blocks.items():
            self.fitted[kind] = kind_named(kind).fit(block, data, self.fitted.get(kind), relative)
        if config.model.pretrained and not earlier:
            self.fitted["pretrained"] = fit_pretrained(config.model, data, self.fitted.get("text"))
        self.featurizer = Featurizer(data.table.schema, self.fitted | {"records": [], "embeddings": []})
        self._encode(device)
        self._records: list[np.ndarray] = []
        if not self._ids:
            return
        if earlier.get("records") if earlier else config.model.records:
            self._fit_records(config)
        if not earlier:
            self._choose_embeddings(config.model.mute)
        if not frozen:
            tables = self.fitted.get("embeddings", ())
            self.fitted["embeddings"] = [self._with_common_ids(table) for table in tables]
        self.featurizer = Featurizer(data.table.schema, self.fitted)

    def take(self, rows: Rows) -> Features:
        """Of these local rows in list order, on their raw scales."""
        numeric = self.local.table.features[self.local.rows[rows]]
        dense = [torch.from_numpy(numeric), torch.from_numpy(self._derived[rows])]
        vectors = [torch.from_numpy(self._vectors[rows]).float()]
        encoded = Encoded(
            dense, [bag[rows] for bag in self._ids], vectors, [torch.from_numpy(self._pairs[rows])]
        )
        return self.featurizer.features(encoded, [torch.from_numpy(each[rows]) for each in self._records])

    def sample(self) -> np.ndarray:
        """The dense features of enough rows to fit a transform to."""
        count = len(self.data.rows)
        most = min(_MAX_FIT_ROWS, max(_MAX_FIT_CELLS // max(len(self.featurizer.dense), 1), 5000), count)
        chosen = np.sort(np.random.default_rng(0).choice(count, most, replace=False))
        return self.data.shard.gather(lambda rows: self.take(rows).dense.numpy(), chosen)

    def pairs(self, rows: np.ndarray) -> Tensor:
        """A fine-tuned model's tokens for any rows, local or not."""
        padding = (0, 0), (0, max(self.data.group.all_gather(self._pairs.shape[1])) - self._pairs.shape[1])
        return torch.from_numpy(self.data.shard.gather(lambda own: np.pad(self._pairs[own], padding), rows))

    def probe(self, transform: FeatureTransform) -> LinearProbe:
        return LinearProbe(self.data, lambda rows: transform(self.take(rows).dense).numpy())

    def _encode(self, device: torch.device) -> None:
        """Keep what the kinds derive. Numeric columns stay in the table, so that they are not held twice."""
        featurizer, count, numeric = self.featurizer, len(self.local.rows), self.local.table.features.shape[1]
        self._derived = zeros(count, len(featurizer.dense) - numeric)
        self._vectors = zeros(count, sum(length for _, length in featurizer.vectors), np.float16)
        self._ids = [torch.from_numpy(zeros(count, bag.width, np.int32)) for bag in featurizer.bags]
        pairs = GrowingMatrix(dtype=np.int32)
        for _, rows, encoded in featurizer.encoded(self.local, device) if len(featurizer.kinds) > 1 else ():
            nothing = encoded.dense[0][:, :0]
            self._derived[rows] = concatenated([nothing, *encoded.dense[1:]])
            self._vectors[rows] = concatenated([nothing, *encoded.vectors])
            for stored, bag in zip(self._ids, encoded.bags, strict=True):
                stored[rows] = bag
            for tokens in encoded.pairs:
                pairs.append(tokens.numpy(), rows.stop / count)
        self._pairs = pairs.finish() if pairs.rows else np.empty((count, 0), np.int32)

    def _fit_records(self, config: Config) -> None:
        """Their targets are residuals, so that a record adds only what the dense features do not say."""
        transform = FeatureTransform("quantile", len(self.featurizer.dense))
        transform.fit(self.sample())
        fitter = RecordFitter(self.data, self.probe(transform).residuals(), self._ids, config.data)
        known = [Record(**record) for record in self.fitted.get("records", ())]
        seen = self.fitted.get("lists", np.empty(0, np.int64))
        records, self._records = fitter.update(known, seen) if known else fitter.select(self.featurizer.bags)
        lists = np.union1d(seen, np.concatenate(self.data.group.all_gather(fitter.list_hashes)))
        self.fitted |= {"records": list(map(vars, records)), "lists": lists}

    def _choose_embeddings(self, mute: bool) -> None:
        """An embedding sees its own rows' labels, so among many values it would memorise them."""
        bags, records = self.featurizer.bags, [record["bags"] for record in self.fitted.get("records", ())]
        crosses = [pair for pair in records if len(pair) == 2]
        direct = {
            index
            for index, (bag, ids) in enumerate(zip(bags, self._ids, strict=True))
            if not bag.standalone and (not mute or self._has_few_values(ids.numpy()))
        }
        embedded = sorted(direct.union(*crosses))
        empty = {"ids": np.empty(0, np.int64), "rows": np.zeros(1, np.int64)}
        self.fitted["embeddings"] = [{"bag": bag, "muted": bag not in direct} | empty for bag in embedded]
        self.fitted["products"] = [list(map(embedded.index, pair)) for pair in crosses]
        used = {bags[index].column for index in direct.union(*records)}.union(self.featurizer.dense)
        if unused := [name for name in dict.fromkeys(bag.column for bag in bags) if name not in used]:
            log.info(f"The values of {some(unused, 12)} say nothing that holds for other queries.")

    def _with_common_ids(self, table: State) -> State:
        """The embedding table, with rows for the most frequent other ids too."""
        ids, in_rows, in_lists = self._frequencies(self._ids[table["bag"]].numpy())
        is_common = in_rows >= _MIN_ROWS if len(ids) <= _FEW_VALUES else in_lists >= _MIN_LISTS
        ranked = ids[is_common][np.argsort(-in_lists[is_common], kind="stable")]
        new = ranked[~np.isin(ranked, table["ids"])][: max(MAX_EMBEDDINGS - len(table["ids"]), 0)]
        ids = np.append(table["ids"], new)
        numbers = np.append(table["rows"][1:], len(table["rows"]) + np.arange(len(new)))
        return table | {"ids": np.sort(ids), "rows": np.append(0, numbers[np.argsort(ids)])}

    def _frequencies(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids of a bag in all processes, and how many rows and how many lists have each."""
        lists = np.arange(len(self.local)).repeat(self.local.lengths)
        pairs, rows = np.unique((bag.astype(np.int64) << 32 | lists[:, None])[bag > 0], return_counts=True)
        ids, index = union(self.data.group, pairs >> 32)
        in_rows, in_lists = (
            self.data.group.all_reduce(np.bincount(index, each, len(ids)).astype(np.int64))
            for each in (rows, None)
        )
        return ids, in_rows, in_lists

    def _has_few_values(self, bag: np.ndarray) -> bool:
        sample = self.data.shard.gather(bag.__getitem__, slice(None, None, len(self.data.rows) // 20_000 + 1))
        return len(np.unique(sample)) <= _FEW_VALUES + 1
