"""Time to the tree rankers' test NDCG@10, over five folds of a real table that is already in memory."""

import time
from collections import defaultdict

import numpy as np

from ltr.config import load_config
from ltr.data.splits import Splits
from ltr.experiments.baselines import TreeWorker
from ltr.experiments.folds import read_folds
from ltr.experiments.trees import BASELINES
from ltr.metrics import Evaluator
from ltr.training.fit import fit
from scripts.bench.timing import header, row
from scripts.bench.workload import Workload

ENTRIES = ["lightgbm", "lightgbm-tuned", "train.epochs=1", "train.epochs=2", "train.epochs=3", "train={}"]


def timed_scores(entry: str, fold: Splits, trees: TreeWorker) -> tuple[np.ndarray, float]:
    assert fold.test is not None
    if entry in BASELINES:
        return trees.scores(entry, load_config(), fold, Evaluator(), 0)
    started = time.perf_counter()
    return fit(load_config(None, [entry]), fold).model.score(fold.test), time.perf_counter() - started


def run(workload: Workload) -> None:
    results, seconds = defaultdict(list), defaultdict(list)
    config = load_config(None, [f"data.train={workload.real_table}", f"data.ignore=[{workload.ignore}]"])
    with TreeWorker() as trees:
        for fold in read_folds(config, 5):
            assert fold.test is not None
            for entry in ENTRIES:
                scores, taken = timed_scores(entry, fold, trees)
                seconds[entry].append(taken)
                results[entry].append(Evaluator().per_query(fold.test, scores))
    header("ranker", "NDCG@10", "median s a fold")
    for entry in ENTRIES:
        name = entry if entry in BASELINES else f"ltr, `{entry}`".replace("`train={}`", "default")
        row(name, f"{np.nanmean(np.concatenate(results[entry])):.4f}", float(np.median(seconds[entry])))
