"""The interface of a column kind: how its columns are recognised, stored, fitted, encoded and exported."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ltr.data.table import Block, Coded, Table
from ltr.registry import KINDS, load

if TYPE_CHECKING:  # Reading needs no torch, and scoring a matrix no Arrow.
    from torch import Tensor

    from ltr.columns.cells import Cells


class Kind:
    """Turns its columns into dense features, which the model rescales, and tokens, which it embeds.

    Static methods serve the readers. An instance is a model's columns of this kind: `names`, and as further
    arguments the fitted state. The defaults suit a kind that gives one number for each cell.
    """

    dtype: ClassVar[type | None] = np.float32  # Of the stored cells. None stores dictionary-encoded text.
    holds_numbers: ClassVar[bool] = False  # Whether a CSV reader may parse the cells itself.
    onnx_input: ClassVar[str]
    onnx_metadata: ClassVar[str]  # The key under which the ONNX file lists the columns.

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.dense = list(names)  # The column behind each dense feature.
        self.tokens: dict[str, int] = {}  # The vocabulary size of each column that gives a token.

    @staticmethod
    def recognises(sample: "Cells") -> bool:
        """Whether a column that nobody has declared is of this kind, going by its first rows."""
        raise NotImplementedError

    @staticmethod
    def parse(cells: "Cells") -> Any:
        """A piece of a column as it is stored: an array of `dtype`, or a dictionary-encoded Arrow array."""
        raise NotImplementedError

    @staticmethod
    def normalize(values: Any) -> Any:
        """Give a dictionary's values, an Arrow array, one spelling each."""
        return values

    @staticmethod
    def rejects(name: str, column: Coded, table: Table) -> str | None:
        """Why a recognised column of text is no use after all, now that the whole of it is known."""
        return None

    @staticmethod
    def fit(block: Block, rows: np.ndarray, earlier: dict[str, Any]) -> dict[str, Any]:
        """The fitted state, as JSON, from the training `rows`. `earlier` is that of `train.init`'s model."""
        return {}

    def gather(self, block: Block) -> Callable[[np.ndarray], np.ndarray]:
        """A function from row numbers to the input of `encode`, `[rows, columns]`."""
        return block.cells.__getitem__

    def encode(self, inputs: "Tensor") -> tuple["Tensor", "Tensor"]:
        """Float32 `[rows, len(dense)]` and int64 `[rows, len(tokens)]`. ONNX export traces this."""
        return inputs.float(), inputs[:, :0].long()

    def onnx_nodes(self, output: str) -> list[Any]:
        """ONNX nodes that do `gather`'s work, from the text in `onnx_input` to the value `output`."""
        return []

    def example(self, dense: np.ndarray, random: np.random.Generator) -> Block:
        """Cells to check an export on. `dense` holds typical values of the dense features, a row for each."""
        return Block(dense.astype(self.dtype))


def kind_named(name: str) -> type[Kind]:
    return load(KINDS, name, "column kind")
