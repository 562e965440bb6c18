"""A whole model as one ONNX file, checked against our own scores before it is written."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer
import torch
import torch.fx.config
from onnx import TensorProto, helper, numpy_helper
from onnx_ir.passes import common as passes
from torch import Tensor, nn

from ltr import __version__
from ltr.columns.bags import LOOKUP_OP
from ltr.columns.kind import Kind, kind_named
from ltr.data.dataset import Dataset
from ltr.data.table import Coded, Origin, Table
from ltr.errors import InputError, RunError
from ltr.files import write_bytes
from ltr.models.layout import Layout
from ltr.models.scorer import Scorer
from ltr.registry import KINDS

TOLERANCE = 1e-4
_OPSET, _ML_OPSET, _IR_VERSION = 18, 2, 9
_ML = "ai.onnx.ml"
_CHECKED_LENGTHS, _CHECKED_WITH_TRANSFORMERS = (1, 7, 1000), (1, 7, 30)
_MAX_BYTES = 2**31 - 2**26  # Protocol buffers end at 2 GiB.


def export(scorer: Scorer, path: Path, integer_ids: bool = False) -> float:
    """Write `scorer` to `path`. Returns the largest difference between its scores and the file's.

    With `integer_ids` the file takes categories and tags as ids, and its metadata has their vocabularies.
    """
    scorer = scorer.on_cpu()
    pretrained = scorer.spec.fitted.get("pretrained", {}).get("models", ())
    weights = [
        *scorer.state_dict().values(),
        *(each for model in pretrained for each in model["weights"].values()),
    ]
    if (size := sum(each.nbytes for each in weights)) > _MAX_BYTES:
        raise InputError(
            f"The model has {size / 1e9:.1f} GB, and one ONNX file holds 2. Use smaller pretrained models."
        )
    model, schema = _trace(scorer, integer_ids), scorer.spec.schema
    metadata = {kind_named(kind).onnx_key: json.dumps(schema.names(kind)) for kind in KINDS}
    if integer_ids:
        vocabularies = {kind: scorer.spec.fitted[kind].get("vocabularies", []) for kind in schema.by_kind()}
        named = (zip(schema.names(kind), each, strict=False) for kind, each in vocabularies.items())
        metadata["vocabularies"] = json.dumps({name: values for pairs in named for name, values in pairs})
    for kind in scorer.encoder.featurizer.kinds.values():
        metadata |= {key: json.dumps(value) for key, value in kind.onnx_metadata().items()}
    helper.set_model_props(model, metadata | {"first_index": json.dumps(schema.first_index)})
    model.producer_name, model.producer_version, model.ir_version = "ltr", __version__, _IR_VERSION
    content = model.SerializeToString()
    difference = _check(content, scorer, integer_ids)
    write_bytes(path, content)
    return difference


class _OneList(nn.Module):
    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.scorer = scorer
        if pretrained := scorer.encoder.featurizer.pretrained:  # So that their weights are traced as weights.
            self.frozen = nn.ModuleList(model.frozen.cpu() for model in pretrained.models if model.weights)

    def forward(self, inputs: list[list[Tensor]]) -> Tensor:
        encoder, layout = self.scorer.encoder, Layout()
        featurizer = encoder.featurizer
        prepared = [
            kind.from_onnx(each) for kind, each in zip(featurizer.kinds.values(), inputs, strict=True)
        ]
        features = featurizer.features(featurizer.encode(prepared, layout.mean))
        return self.scorer.forward(encoder.rescale(features), layout)[0].mean(0)


def _trace(scorer: Scorer, integer_ids: bool) -> onnx.ModelProto:
    kinds, table = scorer.encoder.featurizer.kinds, _example(scorer, 5, np.random.default_rng(0))
    docs, inputs, shapes, strings = torch.export.Dim("docs", min=1), [], [], dict[str, tuple[Kind, int]]()
    for name, kind in kinds.items():
        feed = kind.onnx_feed(table.blocks[kind.reads or name])
        strings |= {
            kind.inputs[index]: (kind, index) for index, each in enumerate(feed) if each.dtype == object
        }
        # A width of 1 would be traced as a constant.
        sizes = [(*each.shape[:-1], 7) if kind.pads_inputs else each.shape for each in feed]
        dtypes = [np.int64 if each.dtype == object else each.dtype for each in feed]
        inputs.append([torch.from_numpy(np.zeros(*each)) for each in zip(sizes, dtypes, strict=True)])
        shapes.append(
            [
                {0: docs, len(size) - 1: torch.export.Dim(f"{each}_width", min=1)}
                if kind.pads_inputs
                else {0: docs}
                for each, size in zip(kind.inputs, sizes, strict=True)
            ]
        )
    names = [name for kind in kinds.values() for name in kind.inputs]
    try:
        with _quietly():
            program = torch.onnx.export(
                _OneList(scorer).eval(),
                (inputs,),
                input_names=[
                    f"{name}_ids" if name in strings and not integer_ids else name for name in names
                ],
                output_names=["score"],
                dynamic_shapes=(shapes,),
                opset_version=_OPSET,
                verbose=False,
                optimize=False,  # Its rewrites would double the time, and runtimes make their own.
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0][:300]
        raise RunError(
            f"PyTorch cannot export this model: {cause} Score it with `ltr predict` instead."
        ) from error
    assert program is not None
    onnxscript.optimizer.fold_constants(program.model)
    for tidy in (passes.IdentityEliminationPass(), passes.RemoveUnusedNodesPass()):
        tidy(program.model)
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with this computer's paths.
    for name, traced in zip(names, graph.input, strict=True):
        if name in strings and not integer_ids:  # torch cannot trace text, so its lookups go in front.
            kind, index = strings[name]
            for node in reversed(kind.onnx_nodes(index, traced.name)):
                graph.node.insert(0, node)
            traced.name, traced.type.tensor_type.elem_type = name, TensorProto.STRING
    _use_hash_tables(model)
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the exporter's notes, or the stack trace of each node, which takes a fifth of its time."""
    logger, config = logging.getLogger("torch.onnx"), torch.fx.config
    level, before = logger.level, config.do_not_emit_stack_traces
    logger.setLevel(logging.ERROR)
    config.do_not_emit_stack_traces = True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
        config.do_not_emit_stack_traces = before


def _use_hash_tables(model: onnx.ModelProto) -> None:
    """Make each lookup of `ltr.columns.bags` a LabelEncoder."""
    graph, domain = model.graph, LOOKUP_OP.partition("::")[0]
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.domain == domain:
            keys = numpy_helper.to_array(tensors[node.input[1]]).tolist()
            entries: Any = {"keys_int64s": keys, "values_int64s": range(1, len(keys) + 1), "default_int64": 0}
            node.CopyFrom(
                helper.make_node("LabelEncoder", node.input[:1], node.output, domain=_ML, **entries)
            )
    used = {name for node in graph.node for name in node.input}
    for index in reversed([index for index, each in enumerate(graph.initializer) if each.name not in used]):
        del graph.initializer[index]
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", _OPSET))
    if any(node.domain == _ML for node in graph.node):
        model.opset_import.append(helper.make_opsetid(_ML, _ML_OPSET))


def _example(scorer: Scorer, rows: int, random: np.random.Generator) -> Table:
    """One list of made-up rows, like the training data's."""
    dense, blocks = scorer.encoder.transform.typical(rows, random), {}
    dense[random.random(dense.shape) < 0.05] = np.nan
    for name, kind in scorer.encoder.featurizer.kinds.items():
        if not kind.reads:
            blocks[name] = kind.example(dense[:, : len(kind.dense)], random)
            dense = dense[:, len(kind.dense) :]
    return Table(Origin([], []), scorer.spec.schema, blocks, Coded.of(["1"] * rows))


def _check(content: bytes, scorer: Scorer, integer_ids: bool) -> float:
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    random, largest = np.random.default_rng(0), 0.0
    for length in _CHECKED_WITH_TRANSFORMERS if scorer.spec.architecture.pretrained else _CHECKED_LENGTHS:
        table = _example(scorer, length, random)
        inputs: dict[str, np.ndarray] = {}
        for name, kind in scorer.encoder.featurizer.kinds.items():
            feed = kind.onnx_feed(table.blocks[kind.reads or name])
            if integer_ids and feed[0].dtype == object:
                feed = list(kind.gather(table.blocks[kind.reads or name])(np.arange(length)))
            inputs |= dict(zip(kind.inputs, feed, strict=True))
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
