"""Text: how it matches the query, and its words as a bag of ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ltr.columns.cells import Cells
from ltr.columns.kind import Bag, Encoded, Gather, Kind, ListMean, State
from ltr.columns.vocabulary import MISSING_WORDS
from ltr.data.dataset import Dataset
from ltr.data.table import Block, Coded

if TYPE_CHECKING:
    from torch import Tensor

    from ltr.columns.words import Words

MAX_CHARACTERS, MAX_WORDS, MAX_QUERY_WORDS = 8192, 1024, 64
_MAX_BAG = 64
_MAX_FIT_CELLS = 20_000_000
_EXAMPLE_WORDS = "the of and for with how what in Red café 12 4x8 北京 大学 , - 🙂".split()  # noqa: SIM905


@dataclass(frozen=True)
class _Field:
    """One column's fitted state. Text is read up to `characters` and `words`."""

    characters: int
    words: int
    mean_length: float
    stems: np.ndarray  # Ascending.
    idf: np.ndarray  # Of an unseen stem, and then of each.
    compared: bool  # Whether it gets features that read the list.


class Text(Kind):
    """`query` is the index of the column that the others are matched with.

    With `one_query`, the model gets one list at a time, whose rows share it.
    """

    dtype, onnx_key, pads_inputs = None, "text", True

    def __init__(
        self,
        names: Sequence[str],
        query: int | None,
        alphabet: np.ndarray,
        fields: list[State],
        one_query: bool,
    ) -> None:
        from ltr.columns.words import MATCH_FEATURES

        super().__init__(names)
        self.query, self.alphabet, self.fields = query, alphabet, [_Field(**field) for field in fields]
        self.one_query = one_query
        self.inputs, self.dense = [f"text_{index}" for index in range(len(names))], []
        for index, (name, field) in enumerate(zip(names, self.fields, strict=True)):
            self.dense += [name] * (3 if field.compared else 2)
            self.bags += [Bag(name, min(field.words, _MAX_BAG)), Bag(name, standalone=True)]
            if query not in (None, index):
                self.dense += [name] * (MATCH_FEATURES + (3 if field.compared else 0))
                self.bags.append(Bag(name, self.fields[query or 0].words, standalone=True))

    @staticmethod
    def recognises(sample: Cells) -> bool:
        return sample.type == "free text"

    @staticmethod
    def parse(cells: Cells) -> pa.Array:
        return cells.encoded()

    @staticmethod
    def normalize(values: pa.Array) -> pa.Array:
        import pyarrow.compute as pc

        return pc.if_else(pc.is_in(pc.utf8_lower(values), pa.array(MISSING_WORDS, values.type)), "", values)

    @staticmethod
    def fit(block: Block, train: Dataset, earlier: State | None, relative: bool) -> State:
        from ltr.columns.words import make_alphabet

        if earlier:
            return earlier
        names, name = train.table.schema.names("text"), train.table.schema.roles.get("query_text")
        query, fields = names.index(name) if name in names else None, []
        for index, column in enumerate(block.coded()):
            texts = column.values[np.unique(column.codes[train.rows])]
            compared = relative and index != query and not train.is_constant(column.codes).all()
            fields.append(
                _fit_field(texts, MAX_QUERY_WORDS if index == query else MAX_WORDS) | {"compared": compared}
            )
        is_shared = query is not None and bool(train.is_constant(block.cells[:, query]).all())
        state = {"query": query, "alphabet": make_alphabet(), "fields": fields}
        return state | {"one_query": relative and is_shared}

    def gather(self, block: Block) -> Gather:
        import torch

        def gather(rows: np.ndarray) -> list[Tensor]:
            inputs = []
            for column, field in zip(block.coded(), self.fields, strict=True):
                distinct, index = np.unique(column.codes[rows], return_inverse=True)
                words = self._split(
                    torch.from_numpy(_code_points(column.values[distinct], field.characters)), field
                )
                inputs += [each[index] for each in words]
            return inputs

        return gather

    def from_onnx(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        prepared = []
        for index, (text, field) in enumerate(zip(inputs, self.fields, strict=True)):
            is_shared = index == self.query and self.one_query  # Then it is split only once.
            first = (text[:, 0] > 0).int().argmax(0, keepdim=True)
            words = self._split(text.index_select(0, first) if is_shared else text, field)
            prepared += [each.expand(text.shape[0], -1) for each in words]
        return prepared

    def _split(self, text: Tensor, field: _Field) -> Words:
        import torch

        from ltr.columns.words import split_words

        return split_words(text, torch.from_numpy(self.alphabet), field.characters, field.words)

    def encode(self, inputs: Sequence[Tensor], mean: ListMean) -> Encoded:
        import torch

        from ltr.columns.bags import lookup, similarity_to_list, take
        from ltr.columns.words import Words, match

        size, dense, bags = len(Words._fields), [], []
        texts = [Words(*inputs[start : start + size]) for start in range(0, len(inputs), size)]
        for index, (text, field) in enumerate(zip(texts, self.fields, strict=True)):
            stems, idf = torch.from_numpy(field.stems), torch.from_numpy(field.idf).double()
            length = (text.words > 0).double().sum(1, keepdim=True)
            own_idf = take(idf, lookup(text.stems, stems))
            dense += [length, text.is_number.double().sum(1, keepdim=True) / length.clamp(min=1)]
            dense += [similarity_to_list(text.stems, own_idf, mean)] if field.compared else []
            # The whole text's hash serves as an id where the table has none.
            bags += [text.words[:, :_MAX_BAG], text.words.sum(1, keepdim=True) % (2**31 - 1)]
            if self.query in (None, index):
                continue
            query = texts[self.query or 0]
            query_idf = take(idf, lookup(query.stems, stems)) * (query.words > 0)
            features, found = match(query, text, query_idf, own_idf, field.mean_length)
            dense.append(features)
            bags.append(query.words * (found == 0))  # The absence of some words matters more.
            if field.compared:
                # A word that few of the list's documents have sets them apart, and the documents that match
                # best say which other words are on topic, as in pseudo-relevance feedback.
                weights, votes = query_idf * mean(found), features[:, 3:4] ** 3 + 1e-3
                for each in (weights, 1.05 * query_idf - weights):
                    dense.append(
                        (found * each).sum(1, keepdim=True) / each.sum(1, keepdim=True).clamp(min=1e-9)
                    )
                dense.append(similarity_to_list(text.stems, own_idf, mean, votes))
        return Encoded(dense, bags)

    def example(self, dense: np.ndarray, random: np.random.Generator) -> Block:
        def made_up(field: _Field) -> str:
            return " ".join(random.choice(_EXAMPLE_WORDS, random.integers(field.words + 3)))

        columns = [[made_up(field) for _ in dense] for field in self.fields]
        if self.query is not None:
            columns[self.query] = columns[self.query][:1] * len(dense)
        return Block.of(list(map(Coded.of, columns)))

    def onnx_feed(self, block: Block) -> list[np.ndarray]:
        return [_code_points(column.values[column.codes], 2 * MAX_CHARACTERS) for column in block.coded()]


def _code_points(texts: np.ndarray, characters: int) -> np.ndarray:
    """int32 `[texts, longest]`, truncated to `characters`."""
    width = int(np.clip(np.strings.str_len(texts).max(), 1, characters))
    return texts.astype(f"U{width}").view(np.int32).reshape(len(texts), width)


def _fit_field(texts: np.ndarray, max_words: int) -> dict[str, Any]:
    """Limits that few of the distinct `texts` pass, and the stems' inverse document frequencies."""
    import torch

    from ltr.columns.words import make_alphabet, split_words

    def limit(lengths: np.ndarray, low: int, high: int) -> int:
        return int(np.clip(min(1.1 * lengths.max(), 1.5 * np.quantile(lengths, 0.98)), low, high))

    characters = limit(np.strings.str_len(texts), 64, MAX_CHARACTERS)
    texts = np.sort(texts)[:: len(texts) * characters // _MAX_FIT_CELLS + 1]
    alphabet, stems, lengths = torch.from_numpy(make_alphabet()), [], []
    for part in np.array_split(texts, len(texts) * characters // 200_000 + 1):
        words = split_words(
            torch.from_numpy(_code_points(part, characters)), alphabet, characters, min(max_words, characters)
        )
        ascending = np.sort(words.stems.numpy())
        stems.append(ascending[np.diff(ascending, prepend=0) > 0])
        lengths.append((ascending > 0).sum(1))
    distinct, counts = np.unique(np.concatenate(stems), return_counts=True)
    idf = np.log((len(texts) + 1) / (np.append(0, counts) + 0.5)).astype(np.float32)
    mean_length = max(float(np.concatenate(lengths).mean()), 1.0)
    words_limit = limit(np.concatenate(lengths), 12, max_words)
    return {
        "characters": characters,
        "words": words_limit,
        "mean_length": mean_length,
        "stems": distinct,
        "idf": idf,
    }
