"""Raw tables: time and quality beside trees on the derived features, and growth with size."""

import json
import tempfile
import time
from pathlib import Path

from ltr.config import load_config
from ltr.experiments.baselines import TreeWorker, tree_features
from ltr.io.read import read_splits
from ltr.metrics import Evaluator
from scripts.bench.timing import header, ltr, ltr_train, row
from scripts.bench.workload import Workload

TREES = ("catboost", "lightgbm")


def run(workload: Workload) -> None:
    header("set", "ltr, s", "NDCG@10", *(f"{name}, {what}" for name in TREES for what in ("s", "NDCG@10")))
    for folder in workload.sets:
        _beside_trees(folder)
    print()
    header("rows", "ids", "whole process, s", "an epoch, s", "peak GB")
    with tempfile.TemporaryDirectory() as scratch:
        for rows, ids in ((100_000, 1000), (1_000_000, 1000), (1_000_000, 500_000)):
            _growth(workload, rows, ids, Path(scratch))


def _beside_trees(folder: Path) -> None:
    """The whole `ltr train` process on fold 1, and the trees' training alone."""
    *train, valid, test = sorted(folder.glob("S*"))
    files = [f"data.train=[{','.join(map(str, train))}]", f"data.valid={valid}", f"data.test={test}"]
    ours = ltr_train("--json", settings=files)
    cells = [ours.seconds, f"{json.loads(ours.stdout)['test']['metrics']['ndcg@10']:.4f}"]
    splits = read_splits(config := load_config(None, files))
    assert splits.test is not None
    for _ in range(2):  # The second time is free of imports, as the trees' will be.
        started = time.perf_counter()
        list(tree_features(config, splits))
    deriving = time.perf_counter() - started
    with TreeWorker() as trees:
        for name in TREES:
            scores, seconds = trees.scores(name, config, splits, Evaluator(), 0)
            cells += [seconds - deriving, f"{Evaluator().mean(splits.test, scores):.4f}"]
    row(folder.name, *cells)


def _growth(workload: Workload, rows: int, ids: int, scratch: Path) -> None:
    data = workload.raw_table(rows, ids)
    done = ltr("train", "--data", data, "--out", run := scratch / f"{rows}-{ids}", "--set=train.epochs=2")
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    row(f"{rows:,}", f"{ids:,}", done.seconds, last["seconds"], done.peak_gb)
