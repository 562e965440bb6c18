"""The interface of a column kind: how its columns are recognised, stored, fitted, encoded and exported."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ltr.columns.vocabulary import Vocabulary
from ltr.data.dataset import Dataset
from ltr.data.table import Block, Coded, Table
from ltr.registry import KINDS, load

if TYPE_CHECKING:  # Reading needs no torch, and scoring a matrix no Arrow.
    import torch
    from torch import Tensor

    from ltr.columns.cells import Cells

State = dict[str, Any]  # JSON values and NumPy arrays.
ListMean = Callable[["Tensor"], "Tensor"]  # From `[rows, n]`, the mean over each row's list.
Gather = Callable[[np.ndarray], Sequence[Any]]  # From row numbers, arrays or tensors with a row for each.


class Bag(NamedTuple):
    """Up to `width` ids for each row, such as its tags. The model keeps records and embeddings of ids."""

    column: str
    width: int = 1
    standalone: bool = False  # Whether it gets only a record of its own, with no crosses or embedding.


class Encoded(NamedTuple):
    dense: Sequence[Tensor] = ()  # Each `[rows, n]`, with NaN for missing. The model rescales them.
    bags: Sequence[Tensor] = ()  # Each int64 `[rows, width]`, from 1 to 2^31. 0 is padding, or unseen.
    vectors: Sequence[Tensor] = ()  # Each float32 `[rows, n]`, scaled. The model projects them.
    pairs: Sequence[Tensor] = ()  # The query's and the document's tokens, for a fine-tuned model.


class Kind:
    """Turns its columns into dense features, bags of ids and vectors.

    Static methods serve the readers. An instance is a model's columns of this kind: `names`, and as further
    arguments the fitted state. The defaults suit a kind that gives one number for each cell.
    """

    dtype: ClassVar[type | None] = np.float32  # Of the stored cells. None stores dictionary-encoded text.
    is_sharded: ClassVar[bool] = False  # Whether under `torchrun` a process keeps only its own lists' cells.
    holds_numbers: ClassVar[bool] = False  # Whether a CSV reader may parse the cells itself.
    pads_inputs: ClassVar[bool] = False  # Whether its ONNX inputs may have any width.
    reads: ClassVar[str | None] = None  # The kind whose columns it takes, if it has none of its own.
    onnx_key: ClassVar[str]  # Under which the ONNX file's metadata lists the columns.

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.inputs = [self.onnx_key]  # The names of its ONNX inputs.
        self.vocabularies: Sequence[Vocabulary] = ()  # Of each column, if its cells are known values.
        # What `encode` gives: the column behind each dense feature, the bags, and each vector's length.
        self.dense, self.bags, self.vectors = list(names), list[Bag](), list[tuple[str, int]]()

    @staticmethod
    def recognises(sample: Cells) -> bool:
        """Whether a column that nobody has declared is of this kind, going by its first rows."""
        raise NotImplementedError

    @staticmethod
    def parse(cells: Cells) -> Any:
        """A piece of a column as it is stored: an array of numbers, or a dictionary-encoded Arrow array."""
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
    def fit(block: Block, train: Dataset, earlier: State | None, relative: bool) -> State:
        """`earlier` is the state in `train.init`'s model. `relative` allows features that read the list."""
        return {}

    def gather(self, block: Block) -> Gather:
        """Gives the inputs of `encode`."""
        return lambda rows: [block.cells[rows]]

    def prepare(self, block: Block, rows: np.ndarray, device: torch.device) -> Gather:
        """As `gather`, for a kind that does its work ahead, on all the `rows` that will be asked for."""
        return self.gather(block)

    def encode(self, inputs: Sequence[Tensor], mean: ListMean) -> Encoded:
        """ONNX export traces this, so it uses only tensor operations."""
        return Encoded(dense=inputs)

    def example(self, dense: np.ndarray, random: np.random.Generator) -> Block:
        """Cells to check an export on. `dense` holds typical values of the dense features, a row for each."""
        return Block(dense.astype(self.dtype))

    def onnx_feed(self, block: Block) -> list[np.ndarray]:
        """The values of `inputs`, as a server gives them."""
        return [block.cells]

    def onnx_metadata(self) -> State:
        """What a server needs to know beyond the columns' names."""
        return {}

    def onnx_nodes(self, index: int, output: str) -> list[Any]:
        """For an input of strings, the ONNX nodes that turn it into the ids named `output`."""
        raise NotImplementedError

    def from_onnx(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Whatever else `gather` does, as tensor operations."""
        return inputs


def kind_named(name: str) -> type[Kind]:
    kind: type[Kind] = load(KINDS, name, "column kind")
    return kind
