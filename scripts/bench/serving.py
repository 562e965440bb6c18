"""Scoring with the default model, beside a LightGBM ranker of 500 trees with 255 leaves."""

import tempfile
import time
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
from scripts.bench.timing import header, ltr, medians, row
from scripts.bench.workload import Workload

ROWS = 100_000


def run(workload: Workload) -> None:
    header("model", "through", "rows a second", "times LightGBM's", "100 documents: median, ms", "99th, ms")
    for data in filter(None, (workload.small, workload.real_table)):
        with tempfile.TemporaryDirectory() as scratch:
            _measure(data, workload.valid if data == workload.small else data, Path(scratch))


def _measure(trained_on: Path, scored: Path, scratch: Path) -> None:
    ltr("train", "--data", trained_on, "--out", scratch / "run")
    ltr("export", "--checkpoint", scratch / "run", "--out", scratch / "model.onnx")
    ranker = Ranker.load(scratch / "run")
    whole = read_dataset([scored], DataConfig(), Request(ranker.scorer_.spec.schema))
    data = whole.subsample(ROWS).copy()
    numbers, queries, inputs = data.table.features, data.table.queries.codes, dict[str, np.ndarray]()
    for name, kind in ranker.scorer_.encoder.featurizer.kinds.items():
        inputs |= zip(
            kind.inputs, map(np.ascontiguousarray, kind.onnx_feed(data.table.blocks[name])), strict=True
        )
    columns = {
        name: cells if texts is None else texts[cells].tolist() for name, cells, texts in data.table.columns()
    }
    table = pd.DataFrame(columns) if len(inputs) > 1 else numbers
    trees = large_forest(data)
    session = session_of(scratch / "model.onnx")

    def onnx(start: int, end: int) -> object:
        return session.run(None, {name: values[start:end] for name, values in inputs.items()})

    predict = [
        "predict",
        f"--checkpoint={scratch}/run",
        f"--data={scored}",
        f"--out={scratch}/a.txt",
        "--overwrite",
    ]
    few = table[:100]
    ways: dict[str, tuple[Callable[[], object], Callable[[], object] | None]] = {
        "LightGBM": (lambda: trees.predict(numbers), lambda: trees.predict(numbers[:100], num_threads=1)),
        "`ltr predict`, with its files": (lambda: app(predict, standalone_mode=False), None),
        "the API": (lambda: ranker.predict(table, qid=queries), lambda: ranker.predict(few, qid=0)),
        "ONNX, a call a list, one thread": (
            lambda: list(map(onnx, data.offsets, data.offsets[1:])),
            lambda: onnx(0, 100),
        ),
    }
    seconds = medians(*(bulk for bulk, _ in ways.values()), repeats=3)
    for (name, (_, one_list)), taken in zip(ways.items(), seconds, strict=True):
        rate = len((data if one_list else whole).rows) / taken
        tails = latency(one_list) if one_list else ("", "")
        row(trained_on.name, name, f"{round(rate, -3):,.0f}", rate / (len(data.rows) / seconds[0]), *tails)


def large_forest(data: Dataset) -> lightgbm.Booster:
    settings = {"objective": "lambdarank", "num_leaves": 255, "min_data_in_leaf": 5, "verbose": -1}
    return lightgbm.train(
        settings, lightgbm.Dataset(data.table.features, data.labels, group=data.lengths), 500
    )


def session_of(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def latency(job: Callable[[], object]) -> list[float]:
    threads, times = torch.get_num_threads(), []
    torch.set_num_threads(1)
    for _ in range(1100):
        started = time.perf_counter()
        job()
        times.append(1000 * (time.perf_counter() - started))
    torch.set_num_threads(threads)
    return list(np.percentile(times[100:], [50, 99]))
