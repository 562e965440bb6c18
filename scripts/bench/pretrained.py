"""Pretrained text models beside sentence-transformers: rows a second, and quality after fine-tuning."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ltr import Ranker, evaluate
from ltr.models.pretrained.frozen import memo
from scripts.bench.timing import header, process, row
from scripts.bench.training import has_bf16
from scripts.bench.workload import Workload

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PEER = Path(__file__).with_name("sentence_transformers_peer.py")
DATA = {"text": ["query", "text"], "query_text": "query", "valid_fraction": 0}


def run(workload: Workload) -> None:
    header("set", "job", "ltr, rows/s", "peer, rows/s", "ratio", "ltr, NDCG@10", "peer, NDCG@10")
    for folder in workload.sets:
        *parts, _, test = map(_part, sorted(folder.glob("S*")))
        train, test = (
            rows[rows.qid.isin(rows.qid.unique()[: workload.lists])] for rows in (pd.concat(parts), test)
        )
        with tempfile.TemporaryDirectory() as scratch:
            train.to_parquet(files := Path(scratch, "train.parquet"))
            test.to_parquet(files.with_stem("test"))
            for job in ("cross-encoder", "cosine", "finetune"):
                row(folder.name, job, *_side_by_side(job, train, test, workload.peer, files))


def _part(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path).rename(columns={"query_id": "qid", "title": "text"})[
        ["qid", "label", "query", "text"]
    ]


def _side_by_side(
    job: str, train: pd.DataFrame, test: pd.DataFrame, python: Path, train_file: Path
) -> list[object]:
    """Our side is the whole ranker, with its other features. Neither side's loading is timed."""
    name, finetune = SENTENCE_ENCODER if job == "cosine" else CROSS_ENCODER, job == "finetune"
    rows = train if finetune else train[train.qid.isin(train.qid.unique()[:20])]
    ranker = Ranker(data=DATA, model={"pretrained": name, "finetune": finetune}, train={"epochs": 1})
    ranker.fit(rows, "label", qid="qid")
    memo.clear()
    started = time.perf_counter()
    scores = ranker.predict(test, qid="qid")
    ours = len(test) / (time.perf_counter() - started)

    command = [python, PEER, job, name, train_file.with_stem("test")]
    if not finetune:
        sizes = (64, 256) if torch.cuda.is_available() else (16, 64)
        theirs = max(
            json.loads(process(*command, f"--batch-size={size}").stdout)["scoring"] for size in sizes
        )
        return [round(ours), round(theirs), ours / theirs, "", ""]
    command += ["--bf16"] * has_bf16()
    rate = ranker.scorer_.record["train"]["finetune_lr"]
    peer = json.loads(process(*command, "--train", train_file, "--lr", rate).stdout.splitlines()[-1])
    ours = (train.groupby("qid").label.transform("nunique") > 1).sum() / ranker.history_[0]["seconds"]
    results = (
        evaluate(test.label, np.array(each), qid=test.qid)["ndcg@10"] for each in (scores, peer["scores"])
    )
    return [
        round(ours),
        round(peer["training"]),
        ours / peer["training"],
        *(f"{each:.4f}" for each in results),
    ]
