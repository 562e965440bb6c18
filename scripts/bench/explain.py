"""Explanations of the default model, beside TreeSHAP of a LightGBM ranker of 500 trees with 255 leaves."""

import tempfile
from pathlib import Path

from ltr.config import DataConfig
from ltr.io.read import read_dataset
from ltr.io.request import Request
from ltr.models.checkpoint import load_model
from ltr.models.shapley import explain
from scripts.bench.serving import ROWS, large_forest
from scripts.bench.timing import header, ltr, medians, row
from scripts.bench.workload import Workload


def run(workload: Workload) -> None:
    header("data", "columns", "ltr, rows/s", "LightGBM, rows/s", "ratio")
    for path in (workload.small, *workload.sets):
        with tempfile.TemporaryDirectory() as scratch:
            ltr("train", "--data", path, "--out", scratch, "--set=train.epochs=1")
            _measure(path, Path(scratch))


def _measure(path: Path, run: Path) -> None:
    model = load_model(run)
    data = read_dataset([path], DataConfig(), Request(model.spec.schema)).subsample(ROWS).copy()
    trees, some, few = large_forest(data), data.subsample(4000), data.table.features[:64]
    seconds = medians(lambda: explain(model, some), lambda: trees.predict(few, pred_contrib=True), repeats=3)
    ours, theirs = len(some.rows) / seconds[0], len(few) / seconds[1]
    row(path.name, len(model.spec.schema.columns), round(ours), round(theirs), ours / theirs)
