"""A whole model as one ONNX file, checked against our own scores before it is written."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxscript  # noqa: F401  PyTorch's exporter needs it, and would fail late without it.
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from ltr import __version__
from ltr.columns.kind import kind_named
from ltr.data.dataset import Dataset
from ltr.data.table import Coded, Origin, Table
from ltr.errors import RunError
from ltr.files import write_bytes
from ltr.models.layout import Layout
from ltr.models.scorer import Scorer
from ltr.registry import KINDS

TOLERANCE = 1e-4
_OPSET, _ML_OPSET, _IR_VERSION = 18, 2, 9
_CHECKED_LENGTHS = (1, 7, 1000)


def export(scorer: Scorer, path: Path) -> float:
    """Write `scorer` to `path`. Returns the largest difference between its scores and the file's."""
    model, schema = _trace(scorer), scorer.spec.schema
    metadata = {kind_named(kind).onnx_metadata: json.dumps(schema.names(kind)) for kind in KINDS}
    helper.set_model_props(model, metadata | {"first_index": json.dumps(schema.first_index)})
    model.producer_name, model.producer_version, model.ir_version = "ltr", __version__, _IR_VERSION
    content = model.SerializeToString()
    difference = _check(content, scorer)
    write_bytes(path, content)
    return difference


class _OneList(nn.Module):
    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.scorer = scorer

    def forward(self, inputs: list[Tensor]) -> Tensor:
        return self.scorer.forward(self.scorer.encoder.features(inputs), Layout())[0].mean(0)


def _trace(scorer: Scorer) -> onnx.ModelProto:
    columns, docs = scorer.encoder.columns, torch.export.Dim("docs", min=1)
    kinds = list(columns.kinds.values())
    inputs = columns.gather(_example(scorer, 5, np.random.default_rng(0)))(np.arange(5))
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _OneList(scorer).eval(),
                ([torch.from_numpy(each) for each in inputs],),
                input_names=[kind.onnx_input if kind.dtype else f"{kind.onnx_input}_ids" for kind in kinds],
                output_names=["score"],
                dynamic_shapes=([{0: docs}] * len(inputs),),
                opset_version=_OPSET,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with this computer's paths.
    for kind, traced in zip(kinds, graph.input, strict=True):
        if nodes := kind.onnx_nodes(traced.name):  # They take text, which torch cannot trace.
            shape: list[str | int] = ["docs", len(kind.names)]
            traced.CopyFrom(helper.make_tensor_value_info(kind.onnx_input, TensorProto.STRING, shape))
            for node in reversed(nodes):
                graph.node.insert(0, node)
    if any(node.domain == "ai.onnx.ml" for node in graph.node):
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", _ML_OPSET))
    return model


def _example(scorer: Scorer, rows: int, random: np.random.Generator) -> Table:
    """One list of made-up rows, like the training data's."""
    dense, blocks = scorer.encoder.transform.typical(rows, random), {}
    dense[random.random(dense.shape) < 0.05] = np.nan
    for name, kind in scorer.encoder.columns.kinds.items():
        blocks[name], dense = kind.example(dense[:, : len(kind.dense)], random), dense[:, len(kind.dense) :]
    return Table(Origin([], []), scorer.spec.schema, blocks, Coded.of(["1"] * rows))


def _check(content: bytes, scorer: Scorer) -> float:
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    random, largest = np.random.default_rng(0), 0.0
    for length in _CHECKED_LENGTHS:
        table = _example(scorer, length, random)
        inputs = {}
        for kind, block in table.blocks.items():
            texts = [column.values[column.codes].tolist() for column in block.coded()]
            inputs[kind_named(kind).onnx_input] = np.array(texts, object).T if texts else block.cells
        ours = scorer.score(Dataset.of(table))
        differences = np.abs(session.run(["score"], inputs)[0] - ours)
        # Past 100, float32 itself is coarser than the tolerance.
        if not (differences <= TOLERANCE * np.maximum(1, np.abs(ours) / 100)).all():
            raise RunError(
                f"The ONNX scores differ from ours by {differences.max():.2g}, so it was not written. "
                "Score with `ltr predict` or the Python API instead."
            )
        largest = max(largest, float(differences.max()))
    return largest
