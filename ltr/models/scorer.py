"""The whole model, and the one path by which it scores data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ltr.config import Config
from ltr.data.batching import rounded_rows, to_device
from ltr.data.clicks import SLOT_STARTS, click_curve, propensities, slots_of
from ltr.data.dataset import Dataset, Schema, runs_within
from ltr.models.categories import vocabulary
from ltr.models.examination import Examination
from ltr.models.layout import Packed
from ltr.models.network import Network
from ltr.models.transform import FeatureTransform

_FIT_ROWS, _FIT_CELLS = 50_000, 7_000_000
_BLOCK_ROWS = {"cpu": 2048, "cuda": 65_536}  # On a processor, few enough to stay in its cache.


@dataclass(frozen=True)
class Facts:
    """What a model keeps of its training data, apart from tensors."""

    schema: Schema
    gaps: Sequence[int]
    vocabularies: Sequence[Sequence[str]]
    top_label: float
    positions: tuple[int, int] | None  # The first and last shown, if their bias is learned.


class Scorer(nn.Module):
    def __init__(self, config: Config, facts: Facts) -> None:
        super().__init__()
        self.config, self.facts = config, facts
        features = len(facts.schema.features)
        self.transform = FeatureTransform(config.model.transform, features)
        self.network = Network(config.model, features, facts.gaps, facts.vocabularies)
        self.examination = (
            Examination(int(slots_of(np.array(facts.positions))[0])) if facts.positions else None
        )

    @classmethod
    def untrained(cls, config: Config, train: Dataset, start: "Scorer | None" = None) -> "Scorer":
        """Random weights behind a transform that is fitted to `train`, or else `start`'s of both."""
        source, rows = train.source, train.rows
        most = min(_FIT_ROWS, max(_FIT_CELLS // max(source.features.shape[1], 1), 5000))
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        sample = source.features[rows]
        known = start.facts.vocabularies if start else [()] * len(source.categories)
        shown = None if "propensity" in source.numbers else source.numbers.get("position")
        facts = Facts(
            source.schema,
            start.facts.gaps if start else np.flatnonzero(np.isnan(sample).any(0)).tolist(),
            [
                vocabulary(column, train.rows, old)
                for column, old in zip(source.categories, known, strict=True)
            ],
            0.0 if source.labels is None else float(train.labels.max()),
            None if shown is None else (int(shown[train.rows].min()), int(shown[train.rows].max())),
        )
        scorer = cls(config, facts)
        if scorer.examination:
            scorer.examination.start_from(click_curve(train))
        if start:
            scorer._inherit(start)
        else:
            scorer.transform.fit(sample)
        return scorer

    def _inherit(self, start: "Scorer") -> None:
        earlier = start.state_dict()
        for name, tensor in self.state_dict().items():
            if name in earlier and ".tables." in name:  # A new category starts as an unseen one.
                tensor[:] = earlier[name][0]
                tensor[: len(earlier[name])] = earlier[name]
            elif name in earlier:
                tensor.copy_(earlier[name])

    @property
    def device(self) -> torch.device:
        return self.transform.center.device

    def propensities(self, data: Dataset, floor: float | None = None) -> np.ndarray | None:
        curve = self.examination.curve() if self.examination else None
        return propensities(data, curve, floor or self.config.data.min_propensity)

    def examination_by_position(self) -> dict[int, float]:
        """The learned chance of being looked at, at the first position of each slot that was shown."""
        if not (self.examination and self.facts.positions):
            return {}
        first, last = slots_of(np.array(self.facts.positions))
        starts = SLOT_STARTS[first : last + 1].clip(self.facts.positions[0])
        return dict(zip(starts.tolist(), self.examination.curve()[first : last + 1].tolist(), strict=True))

    def encode(self, data: Dataset) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """For runs of whole lists, their transformed features and their categories' slots."""
        columns = data.source.categories
        lookups = self.network.embeddings.lookups(columns)
        for lists in runs_within(data.offsets, _BLOCK_ROWS[self.device.type]):
            rows = data.rows[data.offsets[lists.start] : data.offsets[lists.stop]]
            slots = np.empty((len(rows), len(columns)), np.int32)
            for at, (column, lookup) in enumerate(zip(columns, lookups, strict=True)):
                slots[:, at] = lookup[column.codes[rows]]
            features = self.transform(to_device(data.source.features[rows], self.device))
            yield lists, features, to_device(slots, self.device)

    @torch.no_grad()
    def score(self, data: Dataset) -> np.ndarray:
        """float32 scores in the order of `data.rows`."""
        scores, block = torch.empty(len(data.rows), device=self.device), _BLOCK_ROWS[self.device.type]
        for lists, features, slots in self.encode(data):
            result = scores[data.offsets[lists.start] : data.offsets[lists.stop]]
            rows = rounded_rows(len(result))
            filler, layout = (0, 0, 0, rows - len(result)), Packed(data.lengths[lists], rows, self.device)
            inputs, context = self.network.read_lists(pad(features, filler), pad(slots, filler), layout)
            for start in range(0, len(result), block):
                part = slice(start, start + block)
                found = None if context is None else context[part]
                by_member = self.network.score_rows([values[part] for values in inputs], found)[0]
                result[part] = by_member.mean(0)[: len(result[part])]
        return scores.cpu().numpy()
