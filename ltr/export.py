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
from ltr.data.dataset import Coded, Dataset, Rows
from ltr.data.tables.cells import other_spellings
from ltr.errors import RunError
from ltr.files import write_bytes
from ltr.models.layout import Layout
from ltr.models.scorer import Scorer

TOLERANCE = 1e-4
_OPSET, _ML_OPSET, _IR_VERSION = 18, 2, 9
_CHECKED_LENGTHS = (1, 7, 1000)


def export(scorer: Scorer, path: Path) -> float:
    """Returns the largest difference that the check found."""
    model = _trace(scorer)
    if scorer.facts.vocabularies:
        _take_text(model, scorer)
    schema = scorer.facts.schema
    about = {"features": list(schema.features), "categorical": list(schema.categorical)}
    metadata = {
        key: json.dumps(value) for key, value in (about | {"first_index": schema.first_index}).items()
    }
    helper.set_model_props(model, metadata)
    model.producer_name, model.producer_version, model.ir_version = "ltr", __version__, _IR_VERSION
    content = model.SerializeToString()
    difference = _check(content, scorer)
    write_bytes(path, content)
    return difference


class _OneList(nn.Module):
    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.transform, self.network = scorer.transform, scorer.network

    def forward(self, features: Tensor, slots: Tensor | None = None) -> Tensor:
        # ONNX leaves it to each runtime whether a clamp keeps NaN, so NaN goes round the transform.
        missing = features.isnan()
        x = self.transform(features.masked_fill(missing, 0)).masked_fill(missing, torch.nan)
        scores: Tensor = self.network(x, slots, Layout())[0].mean(0)
        return scores


def _trace(scorer: Scorer) -> onnx.ModelProto:
    schema, docs = scorer.facts.schema, torch.export.Dim("docs", min=1)
    inputs = {"features": torch.zeros(5, len(schema.features))}
    if schema.categorical:
        inputs["slots"] = torch.zeros(5, len(schema.categorical), dtype=torch.long)
    chatter = logging.getLogger("torch.onnx")
    level = chatter.level
    chatter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _OneList(scorer).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["score"],
                dynamic_shapes=[{0: docs}] * len(inputs),
                opset_version=_OPSET,
                verbose=False,
            )
    finally:
        chatter.setLevel(level)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with this computer's paths.
    return model


def _take_text(model: onnx.ModelProto, scorer: Scorer) -> None:
    """Put the vocabularies in front of the `slots` input."""
    graph, columns = model.graph, range(len(scorer.facts.vocabularies))
    texts, slots = ([f"{kind}_of_column_{at}" for at in columns] for kind in ("text", "slot"))
    nodes = [helper.make_node("Split", ["categories"], texts, axis=1, num_outputs=len(texts))]
    for text, slot, known in zip(texts, slots, scorer.network.embeddings.slots, strict=True):
        table = (
            {"": 0}
            | {form: place for value, place in known.items() for form in other_spellings(value)}
            | known
        )
        keys = {"keys_strings": list(table), "values_int64s": list(table.values()), "default_int64": 0}
        nodes.append(helper.make_node("LabelEncoder", [text], [slot], domain="ai.onnx.ml", **keys))  # type: ignore[arg-type]
    nodes += [helper.make_node("Concat", slots, ["slots"], axis=1), *graph.node]
    del graph.node[:], graph.input[1:]
    graph.node.extend(nodes)
    graph.input.append(helper.make_tensor_value_info("categories", TensorProto.STRING, ["docs", len(texts)]))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", _ML_OPSET))


def _check(content: bytes, scorer: Scorer) -> float:
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    random, largest = np.random.default_rng(0), 0.0
    for length in _CHECKED_LENGTHS:
        features = scorer.transform.typical(length, random)
        features[random.random(features.shape) < 0.05] = np.nan
        texts = [
            random.choice([*values, "never seen"], length).tolist() for values in scorer.facts.vocabularies
        ]
        queries, categories = Coded.of(["1"] * length), [Coded.of(column) for column in texts]
        rows = Rows([], [], scorer.facts.schema, features, None, queries, categories=categories)
        inputs = {"features": features} | ({"categories": np.array(texts, object).T} if texts else {})
        ours = scorer.score(Dataset.of(rows))
        differences = np.abs(session.run(["score"], inputs)[0] - ours)
        # Past 100, float32 itself is coarser than the tolerance.
        if not (differences <= TOLERANCE * np.maximum(1, np.abs(ours) / 100)).all():
            raise RunError(
                f"The ONNX scores differ from ours by {differences.max():.2g}, so it was not written. "
                "Score with `ltr predict` or the Python API instead."
            )
        largest = max(largest, float(differences.max()))
    return largest
