"""From a table's columns, whatever their kinds, to the features that training does not change."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from ltr.batching.padding import CPU
from ltr.columns.bags import lookup, take
from ltr.columns.kind import Encoded, Kind, ListMean, State, kind_named
from ltr.data.dataset import Dataset, chunks
from ltr.data.table import Schema
from ltr.models.layout import Packed
from ltr.models.pretrained.columns import Pretrained
from ltr.models.records import Record

CHUNK_ROWS = {"cpu": 2048, "cuda": 32_768}  # A chunk should stay in a CPU's cache, and fill a GPU.
MAX_EMBEDDED_IDS = 16  # Of one row's bag.


class Features(NamedTuple):
    dense: Tensor  # [rows, dense features], NaN where missing
    tokens: Tensor  # [rows, embedded ids], bag after bag: each id's row in its embedding table
    vectors: Tensor  # [rows, total length]
    pairs: Tensor  # [rows, longest]: the tokens that a fine-tuned cross-encoder reads


class Featurizer:
    """`fitted` has each kind's state, the `records`, and the `embeddings`: some bags' common ids."""

    def __init__(self, schema: Schema, fitted: Mapping[str, Any]) -> None:
        self.kinds: dict[str, Kind] = {
            kind: kind_named(kind)(names, **fitted[kind]) for kind, names in schema.by_kind().items()
        }
        self.pretrained = None
        if "pretrained" in fitted:
            self.pretrained = self.kinds["pretrained"] = Pretrained(
                schema.names("text"), **fitted["pretrained"]
            )
        self.bags = [bag for kind in self.kinds.values() for bag in kind.bags]
        self.vectors = [vector for kind in self.kinds.values() for vector in kind.vectors]
        self.records = [Record(**record) for record in fitted.get("records", ())]
        self.embeddings: Sequence[State] = fitted.get("embeddings", ())
        # The column behind each dense feature. A pair's record goes by the document's side.
        self.dense = [name for kind in self.kinds.values() for name in kind.dense]
        self.dense += [
            self.bags[record.bags[-1]].column for record in self.records for _ in ("mean", "count")
        ]
        self.products: Sequence[Sequence[int]] = fitted.get("products", ())  # Pairs of embeddings.
        self.token_widths = [min(self.bags[each["bag"]].width, MAX_EMBEDDED_IDS) for each in self.embeddings]

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It never changes, and may hold millions of ids.

    def encoded(self, data: Dataset, device: torch.device = CPU) -> Iterator[tuple[slice, slice, Encoded]]:
        """For each chunk of whole lists: the lists, their rows, and what the kinds make of them."""
        blocks = data.table.blocks
        gathers = [
            kind.prepare(blocks[kind.reads or name], data.rows, device) for name, kind in self.kinds.items()
        ]
        for lists, rows in chunks(data.offsets, CHUNK_ROWS[device.type]):
            inputs = [[torch.as_tensor(each) for each in gather(data.rows[rows])] for gather in gathers]
            yield lists, rows, self.encode(inputs, Packed.of(data.lengths[lists]).mean)

    def encode(self, inputs: Sequence[Sequence[Tensor]], mean: ListMean) -> Encoded:
        """Derived features are computed in float64, so that every runtime rounds them to the same float32."""
        parts = [kind.encode(each, mean) for kind, each in zip(self.kinds.values(), inputs, strict=True)]
        dense, *rest = ([each for part in field for each in part] for field in zip(*parts, strict=True))
        return Encoded([each.float() for each in dense], *rest)

    def features(self, encoded: Encoded, records: Sequence[Tensor] | None = None) -> Features:
        """The dense ones are still on their raw scales. Training passes its out-of-fold `records`."""
        records = [record(encoded.bags).float() for record in self.records] if records is None else records
        dense = concatenated([*encoded.dense, *records])
        tokens = []
        for table, width in zip(self.embeddings, self.token_widths, strict=True):
            index = lookup(encoded.bags[table["bag"]][:, :width].long(), torch.from_numpy(table["ids"]))
            tokens.append(take(torch.from_numpy(table["rows"]), index))
        return Features(
            dense,
            concatenated([dense[:, :0].long(), *tokens]),
            concatenated([dense[:, :0], *encoded.vectors]),
            concatenated([dense[:, :0].int(), *encoded.pairs]),
        )


def concatenated(blocks: Sequence[Tensor]) -> Tensor:
    """Side by side, and without a copy if only one has columns."""
    filled = [block for block in blocks if block.shape[1]] or [blocks[0]]
    return filled[0] if len(filled) == 1 else torch.cat(filled, 1)
