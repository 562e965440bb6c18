"""Tags: a set of values a cell, given as a list, a JSON array or `a|b|c`."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.columns.cells import Cells, matches, without_numpy_types
from ltr.columns.kind import Bag, Encoded, Gather, Kind, ListMean, State
from ltr.columns.vocabulary import MISSING_WORDS, Vocabulary
from ltr.data.dataset import Dataset, spans
from ltr.data.table import Block, Coded
from ltr.errors import ParseError

if TYPE_CHECKING:
    from torch import Tensor

MAX_TAGS = 64
_JOINER = "\x01"  # Stored cells are their tags, each after one of these.
_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s,]+)""")
_ARRAY_ITEM = re.compile(r'"((?:[^"\\]|\\.)*)"|([^,]+)')


class Tags(Kind):
    dtype, onnx_key, pads_inputs = None, "tags", True

    def __init__(
        self,
        names: Sequence[str],
        vocabularies: Sequence[Sequence[str]],
        widths: list[int],
        compared: list[bool],
        pairs: list[list[int]],
    ) -> None:
        super().__init__(names)
        self.vocabularies, self.compared = [Vocabulary(values) for values in vocabularies], compared
        self.inputs = [f"tags_{index}" for index in range(len(names))]
        self.bags = [Bag(name, width) for name, width in zip(names, widths, strict=True)]
        # For two columns with tags in common, the other's id for each of the one's.
        self.pairs = {
            (one, other): np.append(0, self.vocabularies[other].ids(vocabularies[one]))
            for one, other in pairs
        }
        self.dense = [*names, *(name for name, each in zip(names, compared, strict=True) if each)]
        self.dense += [names[other] for _, other in self.pairs]

    @staticmethod
    def recognises(sample: Cells) -> bool:
        if sample.type == "lists":
            return True
        if sample.type not in ("text", "free text") or sample.has_prose_name:
            return False
        # A title or a URL may hold a bar too.
        has_bar = matches(sample.text, r"\S\|\S") & ~matches(sample.text, r"://|([^\s|]+\s+){4}")
        return bool(has_bar.mean() > 0.05)

    @staticmethod
    def parse(cells: Cells) -> pa.Array:
        if (lists := cells.lists) is None:
            return cells.encoded()
        try:
            joined = pc.binary_join(lists.cast(pa.list_(pa.string())), _JOINER)
        except pa.ArrowException:
            raise ParseError(0, f"column {cells.name!r} holds {lists.type}. Give it lists of tags.") from None
        for row in np.flatnonzero(np.asarray(pc.and_(joined.is_null(), lists.is_valid())))[:1]:
            raise ParseError(int(row), f"a tag in column {cells.name!r} is null. Remove it from its list.")
        return Cells(cells.name, pc.binary_join_element_wise("", joined, _JOINER)).encoded()

    @staticmethod
    def normalize(values: pa.Array) -> pa.Array:
        texts = without_numpy_types(values).to_pylist()
        cells = (dict.fromkeys(tag.strip() for tag in _split(text)) for text in texts)
        return pa.array(["".join(_JOINER + tag for tag in tags if tag) for tags in cells], values.type)

    @staticmethod
    def fit(block: Block, train: Dataset, earlier: State | None, relative: bool) -> State:
        state: State = {"vocabularies": [], "widths": [], "compared": []}
        for index, column in enumerate(block.coded()):
            tags, lengths = flattened(column.values)
            rows = np.bincount(column.codes[train.rows], minlength=len(lengths))
            known = Vocabulary(earlier["vocabularies"][index] if earlier else [])
            counts = np.bincount(tags.codes, rows.repeat(lengths), len(tags.values))
            state["vocabularies"].append(known.extended(tags.values, counts))
            state["widths"].append(int(np.clip(lengths[rows > 0].max(), 1, MAX_TAGS)))
            state["compared"].append(relative and not train.is_constant(column.codes).all())
        sets = list(map(set, state["vocabularies"]))
        state["pairs"] = [
            [one, other] for one, other in combinations(range(len(sets)), 2) if sets[one] & sets[other]
        ]
        return earlier | {"vocabularies": state["vocabularies"]} if earlier else state

    def gather(self, block: Block) -> Gather:
        lookups = []
        for column, vocabulary, bag in zip(block.coded(), self.vocabularies, self.bags, strict=True):
            tags, lengths = flattened(column.values)
            every = vocabulary.ids(tags.values.tolist())[tags.codes]
            # Unseen tags take no place from known ones.
            known = np.bincount(np.arange(len(lengths)).repeat(lengths)[every > 0], minlength=len(lengths))
            ids, kept = np.zeros((len(lengths), bag.width), np.int32), known.clip(max=bag.width)
            ids[np.arange(bag.width) < kept[:, None]] = every[every > 0][
                spans(np.cumsum(known) - known, kept)
            ]
            lookups.append((ids, column.codes))
        return lambda rows: [ids[codes[rows]].astype(np.int64) for ids, codes in lookups]

    def encode(self, inputs: Sequence[Tensor], mean: ListMean) -> Encoded:
        from ltr.columns.bags import similarity_to_list

        counts = [(ids > 0).double().sum(1, keepdim=True) for ids in inputs]
        typical = [
            similarity_to_list(ids, 1.0, mean)
            for ids, each in zip(inputs, self.compared, strict=True)
            if each
        ]
        return Encoded([*counts, *typical, *(self._shared(inputs, *pair) for pair in self.pairs)], inputs)

    def _shared(self, inputs: Sequence[Tensor], one: int, other: int) -> Tensor:
        """How many tags two columns share, such as a user's interests and a document's topics."""
        import torch

        ids = torch.from_numpy(self.pairs[one, other])[inputs[one]]
        return (
            ((ids[:, :, None] == inputs[other][:, None, :]) & (ids[:, :, None] > 0))
            .flatten(1)
            .double()
            .sum(1, keepdim=True)
        )

    def example(self, dense: np.ndarray, random: np.random.Generator) -> Block:
        columns = []
        for vocabulary, bag in zip(self.vocabularies, self.bags, strict=True):
            choices = np.array([*vocabulary.values[:500], "never seen"])
            cells = (random.permutation(choices)[: random.integers(bag.width + 2)] for _ in dense)
            columns.append(Coded.of("".join(_JOINER + tag for tag in tags) for tags in cells))
        return Block.of(columns)

    def onnx_feed(self, block: Block) -> list[np.ndarray]:
        columns = [
            [text.split(_JOINER)[1:] for text in each.values[each.codes].tolist()] for each in block.coded()
        ]
        widths = [max(1, *map(len, cells)) for cells in columns]
        return [
            np.array([tags + [""] * (width - len(tags)) for tags in cells], object)
            for cells, width in zip(columns, widths, strict=True)
        ]

    def onnx_nodes(self, index: int, output: str) -> list[Any]:
        return [self.vocabularies[index].onnx_node(self.inputs[index], output)]

    def from_onnx(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        from ltr.columns.bags import sum_by

        places = [(ids > 0).long().cumsum(1) for ids in inputs]
        return [
            sum_by(place * (place <= bag.width), ids, bag.width)
            for place, ids, bag in zip(places, inputs, self.bags, strict=True)
        ]


def _split(text: str) -> list[str]:
    if text.startswith(_JOINER) or text.lower() in MISSING_WORDS:
        return text.split(_JOINER)[1:]
    brackets = text[0] + text[-1]
    if brackets not in ("[]", "{}"):
        return text.split("|")
    if brackets == "[]":
        with suppress(ValueError):
            return [str(tag) for tag in json.loads(text) if tag is not None]
    # Either PostgreSQL's array, or a list or set as Python or NumPy prints it.
    item = _ARRAY_ITEM if brackets == "{}" and text[1] != "'" else _ITEM
    return [re.sub(r"\\(.)", r"\1", "".join(groups)) for groups in item.findall(text[1:-1])]


def flattened(cells: np.ndarray) -> tuple[Coded, np.ndarray]:
    """All the tags of these stored cells in order, and how many each cell has."""
    texts = cells.tolist()
    return Coded.of("".join(texts).split(_JOINER)[1:]), np.array([text.count(_JOINER) for text in texts])
