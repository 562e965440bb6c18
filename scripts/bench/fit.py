"""The default `fit` beside LightGBM's 100 trees, on fold 1's numeric columns, with the data in memory."""

import warnings
from pathlib import Path

import lightgbm
import numpy as np

from ltr import Ranker, evaluate
from ltr.io.read import read_dataset
from ltr.io.request import Request
from scripts.bench.timing import header, medians, row
from scripts.bench.workload import Workload


def run(workload: Workload) -> None:
    warnings.filterwarnings("ignore", ".*eval_set.*")  # Older LightGBMs know only that argument.
    header("set", "ltr, s", "epochs", "NDCG@10", "LightGBM, s", "NDCG@10", "times as long")
    for folder in workload.raw_tables:
        _measure(folder)


def _measure(folder: Path) -> None:
    *parts, valid_file, test_file = sorted(folder.glob("S*"))
    schema = (first := read_dataset(parts)).table.schema
    train, valid, test = (
        (data.table.features[data.rows], data.labels, data.lengths)
        for data in (
            first,
            *(read_dataset([path], None, Request(schema)) for path in (valid_file, test_file)),
        )
    )
    ours, trees = Ranker(data={"shared_ids": "separate"}), lightgbm.LGBMRanker(verbose=-1)
    fitting = {"group": train[2], "eval_set": [valid[:2]], "eval_group": [valid[2]]}
    seconds = medians(
        lambda: ours.fit(*train[:2], **fitting), lambda: trees.fit(*train[:2], **fitting), repeats=3
    )
    queries = np.arange(len(test[2])).repeat(test[2])
    scores = ours.predict(test[0], qid=queries), trees.predict(test[0])
    results = [f"{evaluate(test[1], each, qid=queries)['ndcg@10']:.4f}" for each in scores]
    row(
        folder.name,
        seconds[0],
        len(ours.history_),
        results[0],
        seconds[1],
        results[1],
        seconds[0] / seconds[1],
    )
