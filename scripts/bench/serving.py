"""Scoring with the default model, beside a LightGBM ranker of 500 trees with 255 leaves."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import torch

from ltr import Ranker
from ltr.cli import app
from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.io.read import read_dataset
from ltr.io.request import Request
from scripts.bench.timing import header, latency, ltr, medians, row
from scripts.bench.workload import Workload

ROWS = 50_000


def run(workload: Workload) -> None:
    header("model", "through", "rows a second", "100 documents: median, ms", "99th, ms")
    threads = torch.get_num_threads()
    inputs = [(workload.small, workload.valid), *((each, each) for each in workload.sets)]
    for trained_on, scored in (
        *inputs,
        (workload.raw_table(10_000, 1000), workload.raw_table(100_000, 1000)),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            _measure(trained_on, scored, Path(scratch))
        torch.set_num_threads(threads)


def _measure(trained_on: Path, scored: Path, scratch: Path) -> None:
    ltr("train", "--data", trained_on, "--out", scratch / "run", "--set=train.epochs=1")
    ltr("export", "--checkpoint", scratch / "run", "--out", scratch / "model.onnx")
    ranker = Ranker.load(scratch / "run")
    whole = read_dataset([scored], DataConfig(), Request(ranker.scorer_.spec.schema))
    data = (sample := whole.subsample(ROWS)).copy()
    numbers, queries, inputs = data.table.features, data.table.queries.codes, dict[str, np.ndarray]()
    for name, kind in ranker.scorer_.encoder.featurizer.kinds.items():
        feed = kind.onnx_feed(data.table.blocks[name])
        inputs |= zip(kind.inputs, map(np.ascontiguousarray, feed), strict=True)
    table = pd.read_parquet(scored).iloc[sample.rows] if len(inputs) > 1 else numbers
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(scratch / "model.onnx", options)

    def onnx(start: int, end: int) -> object:
        return session.run(None, {name: values[start:end] for name, values in inputs.items()})

    files = [f"--checkpoint={scratch}/run", f"--data={scored}", f"--out={scratch}/a.txt", "--overwrite"]
    few = table[:100]
    ways: dict[str, tuple[Callable[[], object], Callable[[], object] | None]] = {
        "`ltr predict`, with its files": (lambda: app(["predict", *files], standalone_mode=False), None),
        "the API": (lambda: ranker.predict(table, qid=queries), lambda: ranker.predict(few, qid=0)),
        "ONNX": (
            lambda: list(map(onnx, data.offsets[:-1], data.offsets[1:], strict=True)),
            lambda: onnx(0, 100),
        ),
    }
    if numbers.shape[1] > 1:
        trees = large_forest(data)
        ways["LightGBM"] = lambda: trees.predict(numbers), lambda: trees.predict(numbers[:100], num_threads=1)
    seconds = medians(*(bulk for bulk, _ in ways.values()), repeats=3)
    torch.set_num_threads(1)
    for (name, (_, one_list)), taken in zip(ways.items(), seconds, strict=True):
        rate = len((data if one_list else whole).rows) / taken
        row(trained_on.name, name, f"{round(rate, -3):,.0f}", *(latency(one_list) if one_list else ("", "")))


def large_forest(data: Dataset) -> lightgbm.Booster:
    settings = {"objective": "lambdarank", "num_leaves": 255, "min_data_in_leaf": 5, "verbose": -1}
    return lightgbm.train(
        settings, lightgbm.Dataset(data.table.features, data.labels, group=data.lengths), 500
    )
