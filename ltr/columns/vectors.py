"""Vectors: their values, and for two of one length their cosine, dot product and elementwise product."""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from ltr.columns.kind import Encoded, Gather, Kind, ListMean, State
from ltr.data.dataset import Dataset
from ltr.data.table import Block

if TYPE_CHECKING:
    from torch import Tensor

    from ltr.columns.cells import Cells

_MAX_PAIRS = 6
_FIT_ROWS = 5000


class Vectors(Kind):
    """A missing vector is a row of NaN. `centers` and `scales` are those of the outputs, in their order."""

    is_sharded, onnx_key = True, "vectors"

    def __init__(
        self,
        names: Sequence[str],
        widths: list[int],
        pairs: list[list[int]],
        centers: list[np.ndarray],
        scales: list[float],
    ) -> None:
        super().__init__(names)
        self.widths, self.pairs, self.centers, self.scales = widths, pairs, centers, scales
        self.inputs = [f"vectors_{index}" for index in range(len(names))]
        self.dense = [*names, *(names[other] for _, other in pairs for _ in ("cosine", "dot"))]
        self.vectors = [
            (names[index], widths[index]) for index in (*range(len(names)), *(pair[1] for pair in pairs))
        ]

    @staticmethod
    def recognises(sample: Cells) -> bool:
        return sample.type == "vectors"

    @staticmethod
    def parse(cells: Cells) -> np.ndarray:
        return cells.vectors()

    @staticmethod
    def fit(block: Block, train: Dataset, earlier: State | None, relative: bool) -> State:
        if earlier:
            return earlier
        schema = train.table.schema
        widths = [schema.widths[name] for name in schema.names("vectors")]
        ends = np.cumsum(widths)
        per_list = [
            train.is_constant(np.nan_to_num(np.asarray(block.cells[:, end - 1]))).all() for end in ends
        ]
        pairs = [
            sorted(pair, key=lambda index: not per_list[index])
            for pair in combinations(range(len(widths)), 2)
        ]
        pairs = [
            [one, other] for one, other in pairs if widths[one] == widths[other] and not per_list[other]
        ][:_MAX_PAIRS]
        sample = np.split(block.cells[train.rows[:: len(train.rows) // _FIT_ROWS + 1]], ends[:-1], 1)
        sample += [sample[one] * sample[other] for one, other in pairs]
        known = [each[np.isfinite(each).all(1)] for each in sample]
        centers = [each.sum(0) / max(len(each), 1) for each in known]
        norms = [
            np.linalg.norm(each - center) / max(len(each), 1) ** 0.5
            for each, center in zip(known, centers, strict=True)
        ]
        scales = [float(1 / norm) if norm else 0.0 for norm in norms]
        return {"widths": widths, "pairs": pairs, "centers": centers, "scales": scales}

    def gather(self, block: Block) -> Gather:
        return lambda rows: self.onnx_feed(Block(block.cells[rows]))

    def encode(self, inputs: Sequence[Tensor], mean: ListMean) -> Encoded:
        import torch

        precise = [each.double() for each in inputs]
        dense = norms = [(each * each).sum(1, keepdim=True).sqrt() for each in precise]
        for one, other in self.pairs:
            dot = (precise[one] * precise[other]).sum(1, keepdim=True)
            dense = [*dense, dot / (norms[one] * norms[other] + 1e-30), dot]
        outputs = [*inputs, *(inputs[one] * inputs[other] for one, other in self.pairs)]
        scaled = zip(outputs, self.centers, self.scales, strict=True)
        vectors = [
            ((each - torch.from_numpy(center)) * scale).nan_to_num(0.0).clamp(-10, 10)
            for each, center, scale in scaled
        ]
        # The norms of unit vectors differ only by rounding error, which the model must not magnify.
        dense[: len(norms)] = [
            (norm * scale * 1000).round() for norm, scale in zip(norms, self.scales, strict=False)
        ]
        return Encoded(dense, vectors=vectors)

    def example(self, dense: np.ndarray, random: np.random.Generator) -> Block:
        columns = []
        for index, width in enumerate(self.widths):
            values = (
                self.centers[index]
                + random.normal(size=(len(dense), width)) / (self.scales[index] or 1) / width**0.5
            )
            columns.append(np.where(np.isnan(dense[:, index : index + 1]), np.nan, values))
        return Block(np.hstack(columns, dtype=np.float32))

    def onnx_feed(self, block: Block) -> list[np.ndarray]:
        return [np.ascontiguousarray(each) for each in np.split(block.cells, np.cumsum(self.widths)[:-1], 1)]
