"""Categories and ids: one id a cell."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.columns.cells import Cells, unescape_ids
from ltr.columns.kind import Bag, Encoded, Gather, Kind, ListMean, State
from ltr.columns.vocabulary import MISSING_WORDS, Vocabulary
from ltr.data.dataset import Dataset
from ltr.data.table import Block, Coded, Table, is_id_name
from ltr.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

_MIN_RECURRING = 0.2  # The share of the lists' values that must also be in another list.
_AMOUNT = re.compile(r"[$€£¥]\s?-?[\d.,]+|-?[\d.,]+(\s?[$€£¥%]|\s[^\W\d]{1,4})")
# Words that tools write in any letter case, and the one category that each stands for.
_KEYWORDS = dict.fromkeys(MISSING_WORDS, "") | {"true": "true", "false": "false"}


class Categorical(Kind):
    dtype, onnx_key = None, "categorical"

    def __init__(self, names: Sequence[str], vocabularies: Sequence[Sequence[str]]) -> None:
        super().__init__(names)
        self.vocabularies = [Vocabulary(values) for values in vocabularies]
        self.inputs, self.dense, self.bags = ["categories"], [], [Bag(name) for name in names]

    @staticmethod
    def recognises(sample: Cells) -> bool:
        return sample.type == "text" or (sample.type == "numbers" and is_id_name(sample.name))

    @staticmethod
    def parse(cells: Cells) -> pa.Array:
        return cells.encoded()

    @staticmethod
    def normalize(values: pa.Array) -> pa.Array:
        """Letter case counts, since it does in ids."""
        if pc.match_substring(values := unescape_ids(values), ".0").true_count:  # A pattern compiles slowly.
            values = pc.replace_substring_regex(values, r"^(-?\d+)\.0+$", r"\1")
        keyword = pc.index_in(pc.utf8_lower(values), pa.array(list(_KEYWORDS)))
        if keyword.null_count == len(keyword):
            return values
        return pc.coalesce(pa.array(_KEYWORDS.values(), values.type).take(keyword), values)

    @staticmethod
    def rejects(name: str, column: Coded, table: Table) -> str | None:
        first = column.values[:100].tolist()
        if len(first) > 20 and len(amounts := list(filter(_AMOUNT.fullmatch, first))) > 0.9 * len(first):
            raise InputError(
                f"{table.origin}: column {name!r} holds numbers with units, such as {amounts[0]!r}. "
                "Remove the units, or name the column in data.ignore or data.categorical."
            )
        if is_id_name(name) and len(column.values) > 1 and _numbers_the_rows(column, Dataset.of(table)):
            return "row numbers"
        if len(first) <= 20:
            return None
        codes, lists, one_list = column.codes, table.queries.codes, np.empty(len(column.values), np.int32)
        one_list[codes] = lists
        recurs = np.zeros(len(column.values), bool)
        recurs[codes[one_list.take(codes) != lists]] = True
        return (
            None
            if np.count_nonzero(recurs.take(codes)) >= _MIN_RECURRING * len(codes)
            else "values that seldom recur"
        )

    @staticmethod
    def fit(block: Block, train: Dataset, earlier: State | None, relative: bool) -> State:
        known = earlier["vocabularies"] if earlier else [[]] * len(block.dictionaries)
        vocabularies = []
        for column, values in zip(block.coded(), known, strict=True):
            counts = np.bincount(column.codes[train.rows], minlength=len(column.values))
            vocabularies.append(Vocabulary(values).extended(column.values, counts))
        return {"vocabularies": vocabularies}

    def gather(self, block: Block) -> Gather:
        columns = zip(block.coded(), self.vocabularies, strict=True)
        lookups = [(vocabulary.ids(column.values.tolist()), column.codes) for column, vocabulary in columns]
        return lambda rows: [np.stack([ids[codes[rows]] for ids, codes in lookups], 1)]

    def encode(self, inputs: Sequence[Tensor], mean: ListMean) -> Encoded:
        return Encoded(bags=[inputs[0][:, index : index + 1] for index in range(len(self.names))])

    def example(self, dense: np.ndarray, random: np.random.Generator) -> Block:
        choices = ([*vocabulary.values[:5000], "never seen"] for vocabulary in self.vocabularies)
        return Block.of([Coded.of(random.choice(values, len(dense)).tolist()) for values in choices])

    def onnx_feed(self, block: Block) -> list[np.ndarray]:
        return [np.array([column.values[column.codes].tolist() for column in block.coded()], object).T]

    def onnx_nodes(self, index: int, output: str) -> list[Any]:
        from onnx.helper import make_node

        texts, ids = ([f"category_{at}_{what}" for at in range(len(self.names))] for what in ("text", "id"))
        split = make_node("Split", self.inputs, texts, axis=1, num_outputs=len(texts))
        lookups = map(Vocabulary.onnx_node, self.vocabularies, texts, ids, strict=True)
        return [split, *lookups, make_node("Concat", ids, [output], axis=1)]


def _numbers_the_rows(column: Coded, data: Dataset) -> bool:
    """Ids that number each list's rows would give away a file that is sorted by label."""
    codes, code_at = column.codes[data.rows], np.empty(data.lengths.max(), np.int32)
    indices = np.arange(len(codes)) - data.offsets[:-1].repeat(data.lengths)
    code_at[indices] = codes
    return bool((code_at[indices] == codes).mean() > 0.99)
