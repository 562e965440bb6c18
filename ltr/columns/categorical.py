"""Categories: one token a cell, from a vocabulary of the values that recur in training."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.columns.cells import MISSING_WORDS, Cells, unescape_ids
from ltr.columns.kind import Kind
from ltr.data.dataset import Dataset
from ltr.data.table import Block, Coded, Table
from ltr.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

MAX_VOCABULARY = 100_000
_MAX_UNDECLARED_VALUES = 10_000
_MIN_ROWS = 5
_ONNX_ML = "ai.onnx.ml"
_AMOUNT = re.compile(r"[$€£¥]\s?-?[\d.,]+|-?[\d.,]+(\s?[$€£¥%]|\s[^\W\d]{1,4})")
# Words that tools write in any letter case, and the one category that each stands for.
_KEYWORDS = dict.fromkeys(MISSING_WORDS, "") | {"true": "true", "false": "false"}


class Categorical(Kind):
    """Value i of a vocabulary is token i + 1. Token 0 stands for all rare and unseen values."""

    dtype = None
    onnx_input, onnx_metadata = "categories", "categorical"

    def __init__(self, names: Sequence[str], vocabularies: Sequence[Sequence[str]]) -> None:
        super().__init__(names)
        self.indices = [{value: token for token, value in enumerate(values, 1)} for values in vocabularies]
        self.dense = []
        self.tokens = {name: len(values) + 1 for name, values in zip(names, vocabularies, strict=True)}

    @staticmethod
    def recognises(sample: Cells) -> bool:
        return sample.type == "text"

    @staticmethod
    def parse(cells: Cells) -> pa.Array:
        return cells.encoded()

    @staticmethod
    def normalize(values: pa.Array) -> pa.Array:
        """Letter case counts, since it does in ids."""
        values = pc.replace_substring_regex(unescape_ids(values), r"^(-?\d+)\.0+$", r"\1")
        keyword = pc.index_in(pc.utf8_lower(values), pa.array(list(_KEYWORDS)))
        return pc.coalesce(pa.array(_KEYWORDS.values(), values.type).take(keyword), values)

    @staticmethod
    def rejects(name: str, column: Coded, table: Table) -> str | None:
        """An embedding of values that seldom recur, or that stand for the query, could only memorise."""
        values, lists = len(column.values), len(table.queries.values)
        many = values > min(_MAX_UNDECLARED_VALUES, max(len(table) / 5, 20))
        if not (many or (values > max(lists / 2, 20) and Dataset.of(table).is_constant(column.codes).all())):
            return None
        first = column.values[:100].tolist()
        if len(amounts := list(filter(_AMOUNT.fullmatch, first))) > 0.9 * len(first):
            cause = f"column {name!r} holds numbers with units, such as {amounts[0]!r}"
            raise InputError(f"{table.origin}: {cause}. Remove the units, or name the column in data.ignore.")
        return f"{values:,} different texts"

    @staticmethod
    def fit(block: Block, rows: np.ndarray, earlier: dict[str, Any]) -> dict[str, Any]:
        """Each vocabulary has the earlier values, then the most frequent others."""
        vocabularies = list(earlier.get("vocabularies", [[]] * len(block.dictionaries)))
        for index, column in enumerate(block.coded()):
            counts = np.bincount(column.codes[rows], minlength=len(column.values))
            common = np.flatnonzero(counts >= _MIN_ROWS)
            by_count = sorted(zip((-counts[common]).tolist(), column.values[common].tolist(), strict=True))
            values = dict.fromkeys([*vocabularies[index], *(value for _, value in by_count)])
            vocabularies[index] = list(values)[:MAX_VOCABULARY]
        return {"vocabularies": vocabularies}

    def gather(self, block: Block) -> Callable[[np.ndarray], np.ndarray]:
        columns = zip(block.coded(), self.indices, strict=True)
        lookups = [(column.lookup(index, 0), column.codes) for column, index in columns]
        return lambda rows: np.stack([tokens[codes[rows]] for tokens, codes in lookups], 1)

    def encode(self, inputs: "Tensor") -> tuple["Tensor", "Tensor"]:
        return inputs[:, :0].float(), inputs

    def onnx_nodes(self, output: str) -> list[Any]:
        from onnx.helper import make_node

        texts, tokens = ([f"{what}_of_{name}" for name in self.names] for what in ("text", "token"))
        nodes = [make_node("Split", [self.onnx_input], texts, axis=1, num_outputs=len(texts))]
        for text, token, index in zip(texts, tokens, self.indices, strict=True):
            table = {"": 0} | {form: index[value] for value in index for form in _spellings(value)} | index
            lookup: Any = {"keys_strings": list(table), "values_int64s": list(table.values())}
            nodes += [make_node("LabelEncoder", [text], [token], domain=_ONNX_ML, default_int64=0, **lookup)]
        return [*nodes, make_node("Concat", tokens, [output], axis=1)]

    def example(self, dense: np.ndarray, random: np.random.Generator) -> Block:
        columns = (random.choice([*index, "never seen"], len(dense)).tolist() for index in self.indices)
        return Block.of([Coded.of(texts) for texts in columns])


def _spellings(category: str) -> list[str]:
    """The usual texts that `normalize` turns into this one."""
    if category.removeprefix("-").isdigit():
        return [f"{category}.0"]
    words = [word for word, meaning in _KEYWORDS.items() if meaning == category]
    return [form for word in words for form in (word, word.upper(), word.title(), word.replace("nan", "NaN"))]
