"""What pretrained models make of the text columns: features beside those of the other kinds."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ltr.columns.kind import Encoded, Gather, Kind, ListMean, State
from ltr.config import ModelConfig
from ltr.data.dataset import Dataset
from ltr.data.matrix import GrowingMatrix
from ltr.data.table import Block
from ltr.errors import InputError, some
from ltr.models.pretrained.frozen import WINDOW, outputs_of
from ltr.models.pretrained.network import TextModel, packed
from ltr.models.pretrained.source import read_pretrained

log = logging.getLogger(__name__)
QUERY, DOCUMENT = 0, 1


class _Input(NamedTuple):
    """One text, or pair of texts, that a model reads for each row."""

    model: TextModel
    sides: tuple[int, ...]

    @property
    def unpooled(self) -> int:
        return 0 if self.model.pools_prompt else self.model.prompt_tokens[self.sides[0]]


class Pretrained(Kind):
    """`query` and `document` index the text columns. The document is several of them, joined by spaces.

    With `relative`, the model gets one list at a time, and with `one_query` its rows share their query.
    """

    reads, onnx_key, pads_inputs = "text", "tokens", True

    def __init__(
        self,
        names: Sequence[str],
        models: list[State],
        query: int | None,
        document: list[int],
        relative: bool,
        one_query: bool,
    ) -> None:
        super().__init__(names)
        self.models = [TextModel(**model) for model in models]
        self.columns = ([query] if query is not None else [], document)
        self.relative = relative
        self.one_query = one_query
        self.finetuned = next((model for model in self.models if not model.weights), None)
        self.name, self.dense, self._inputs = names[document[0]], [], list[_Input]()
        for model in self.models:
            if model.is_cross_encoder:
                self._inputs.append(_Input(model, (QUERY, DOCUMENT)))
                self.dense += [] if model is self.finetuned else [self.name]
            else:
                self._inputs += [_Input(model, (side,)) for side in (QUERY, DOCUMENT) if self.columns[side]]
                self.dense += [self.name] * (
                    (query is not None) * (1 + model.has_norms + relative) + relative
                )
                # Beside the cosine, a projection of the vectors mostly lets the network overfit.
                self.vectors += [(self.name, model.frozen.width)] if query is None else []
        self.inputs = [f"tokens_{index}" for index in range(len(self._inputs))]

    def prepare(self, block: Block, rows: np.ndarray, device: torch.device) -> Gather:
        results = []
        for each in self._inputs:
            texts, index = self._texts(block, rows, each)
            if each.model is self.finetuned:
                tokens = GrowingMatrix(dtype=np.int32)
                for start in range(0, len(texts), WINDOW):
                    tokens.append(each.model.tokens(texts[start : start + WINDOW]).numpy())
                results.append((tokens.finish(), index))
            else:
                results.append((outputs_of(each.model, texts, each.unpooled, device), index))
        order = np.argsort(rows)

        def gather(some_rows: np.ndarray) -> list[np.ndarray]:
            places = order[rows.searchsorted(some_rows, sorter=order)]
            return [values[index[places]] for values, index in results]

        return gather

    def _texts(self, block: Block, rows: np.ndarray, what: _Input) -> tuple[list[list[str]], np.ndarray]:
        """The distinct texts or pairs of these rows, with their prompts, and each row's index among them."""
        columns = [column for side in what.sides for column in self.columns[side]]
        codes, index = np.unique(block.cells[rows[:, None], columns], axis=0, return_inverse=True)
        cells = {
            column: block.dictionaries[column][each].tolist()
            for column, each in zip(columns, codes.T, strict=True)
        }

        def text(side: int, row: int) -> str:
            parts = (cells[column][row] for column in self.columns[side])
            return what.model.prompts[side] + " ".join(filter(None, parts))

        return [[text(side, row) for side in what.sides] for row in range(len(codes))], index.ravel()

    def encode(self, inputs: Sequence[Tensor], mean: ListMean) -> Encoded:
        dense, vectors, pairs, query = [], [], [], None
        for (model, sides), output in zip(self._inputs, inputs, strict=True):
            if model is self.finetuned:
                pairs.append(output)
            elif model.is_cross_encoder:
                dense.append(output)
            elif sides == (QUERY,):
                query = output
            else:
                unit = _unit(output)
                dense += [_dot(unit, mean(unit))] if self.relative else []
                vectors += [unit.float()] if query is None else []
                if query is not None:
                    cosine = _dot(_unit(query), unit)
                    dense += [cosine, _dot(query.double(), output.double())] if model.has_norms else [cosine]
                    # The best matches say what is on topic, as in pseudo-relevance feedback.
                    if self.relative:
                        votes = (10 * cosine).exp()
                        dense.append(_dot(unit, mean(unit * votes) / mean(votes)))
        return Encoded(dense, vectors=vectors, pairs=pairs)

    def onnx_feed(self, block: Block) -> list[np.ndarray]:
        read = [self._texts(block, np.arange(len(block.cells)), each) for each in self._inputs]
        return [
            each.model.encoded(texts)[index] for each, (texts, index) in zip(self._inputs, read, strict=True)
        ]

    def from_onnx(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs = []
        for each, tokens in zip(self._inputs, map(packed, inputs), strict=True):
            if each.model is self.finetuned:
                outputs.append(tokens)
            elif each.sides == (QUERY,) and self.one_query:
                outputs.append(each.model.frozen(tokens[:1], each.unpooled).expand(tokens.shape[0], -1))
            else:
                outputs.append(each.model.frozen(tokens, each.unpooled))
        return outputs

    def onnx_metadata(self) -> State:
        """For each input, its tokenizer and the prompt and columns of each text that it encodes."""
        inputs = {
            name: {
                "tokenizer": self.models.index(each.model),
                "texts": [
                    {
                        "prompt": each.model.prompts[side],
                        "columns": [self.names[column] for column in self.columns[side]],
                    }
                    for side in each.sides
                ],
            }
            for name, each in zip(self.inputs, self._inputs, strict=True)
        }
        return {self.onnx_key: inputs, "tokenizers": [model.tokenizer for model in self.models]}


def fit_pretrained(config: ModelConfig, train: Dataset, text: State | None) -> State:
    """The state of a `Pretrained`. `text` is that of the text columns."""
    names, query = train.table.schema.names("text"), text["query"] if text else None
    others = [index for index in range(len(names)) if index != query]
    if not (text and others):
        raise InputError(
            f"{train}: model.pretrained needs the documents' text. Name its column in data.text."
        )
    # Text that describes the whole list is not the document's. Titles go first, so truncation spares them.
    cells = train.table.blocks["text"].cells
    document = [index for index in others if not train.is_constant(cells[:, index]).all()] or others
    document.sort(key=lambda index: text["fields"][index]["mean_length"])
    models = [read_pretrained(name) for name in dict.fromkeys(config.pretrained)]
    cross_encoders = [model for model in models if not model["pooling"]]
    if cross_encoders and query is None:
        cause = f"{cross_encoders[0]['name']} is a cross-encoder, which needs the query's text"
        raise InputError(f"{train}: {cause}. Name its column in data.query_text.")
    if config.finetune:
        if not cross_encoders:
            raise InputError("model.finetune trains a cross-encoder, and model.pretrained has none. Add one.")
        models = [model | {"weights": {}} if model is cross_encoders[0] else model for model in models]
    log.info(f"Pretrained models read {some([names[index] for index in document])} as the document.")
    state = {"models": models, "query": query, "document": document}
    return state | {"relative": config.relative is True, "one_query": text["one_query"]}


def _unit(vectors: Tensor) -> Tensor:
    return vectors.double() / (_dot(vectors.double(), vectors.double()).sqrt() + 1e-30)


def _dot(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum(1, keepdim=True)
