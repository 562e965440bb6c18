"""Ten epochs, and the training pass alone, beside allRank."""

import json
import statistics
from pathlib import Path

import numpy as np

from ltr.config import load_config
from ltr.data.read import read_dataset
from ltr.training.trainer import Trainer
from scripts.bench.timing import header, ltr_train, medians, process, row
from scripts.bench.workload import SAME_NETWORK, Workload


def run(workload: Workload) -> None:
    files = ["--data", workload.train, "--valid", workload.valid]
    header("job", "ltr, s", "allRank, s", "ratio")
    for dropout in (0.0, 0.1):
        settings = [*SAME_NETWORK, f"model.dropout={dropout}"]
        script = Path(__file__).with_name("allrank_peer.py")
        peer = process(workload.allrank_python, script, workload.folder, dropout)
        ours = statistics.median(ltr_train(*files, settings=settings).seconds for _ in range(3))
        row(f"ten epochs, whole process, dropout {dropout}", ours, peer.seconds, peer.seconds / ours)
        peer_pass = statistics.median(json.loads(peer.stdout.splitlines()[-1]))
        for precision in ("bf16", "fp32"):
            ours = training_pass(workload.train, [*settings, f"train.precision={precision}"])
            row(f"one training pass, {precision}, dropout {dropout}", ours, peer_pass, peer_pass / ours)


def training_pass(path: Path, settings: list[str], repeats: int = 7) -> float:
    trainer = Trainer(load_config(None, settings), read_dataset([path]), None)
    random = np.random.default_rng(0)
    return medians(lambda: trainer.train_epoch(1, random), repeats=repeats)[0]
