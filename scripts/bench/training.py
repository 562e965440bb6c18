"""Ten epochs, and the training pass alone, beside allRank."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ltr.config import load_config
from ltr.data.dataset import Dataset
from ltr.io.read import read_dataset
from ltr.training.defaults import resolve
from ltr.training.devices import pick_device, pick_dtype
from ltr.training.trainer import Trainer
from scripts.bench.timing import header, ltr_train, medians, process, row
from scripts.bench.workload import SAME_NETWORK, Workload


def run(workload: Workload) -> None:
    files = ["--data", workload.train, "--valid", workload.valid]
    data = read_dataset([workload.train])
    header("job", "ltr, s", "allRank, s", "ratio")
    for dropout in (0.0, 0.1):
        settings = [*SAME_NETWORK, f"model.dropout={dropout}"]
        peer, peer_pass = allrank(workload, dropout)
        ours = statistics.median(ltr_train(*files, settings=settings).seconds for _ in range(3))
        row(f"ten epochs, whole process, dropout {dropout}", ours, peer, peer / ours)
        for precision in ("bf16", "fp32") if has_bf16() else ("fp32",):
            ours = training_pass(data, [*settings, f"train.precision={precision}"])
            row(f"one training pass, {precision}, dropout {dropout}", ours, peer_pass, peer_pass / ours)


def has_bf16() -> bool:
    return pick_dtype("auto", pick_device("auto")) == torch.bfloat16


def training_pass(data: Dataset, settings: list[str], repeats: int = 7) -> float:
    trainer = Trainer(resolve(load_config(None, settings), data), data, None)
    random = np.random.default_rng(0)
    return medians(lambda: trainer.train_epoch(1, random), repeats=repeats)[0]


def allrank(
    workload: Workload, dropout: float, epochs: int = 10, copies: int = 1, workers: Sequence[int] = (0,)
) -> tuple[float, float]:
    """The seconds of the whole process, and of its median training pass with the best of `workers`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.txt").symlink_to(workload.train.resolve())
        Path(folder, "vali.txt").symlink_to(workload.valid.resolve())
        peer = Path(__file__).with_name("allrank_peer.py")
        done = process(workload.allrank, peer, folder, dropout, epochs, copies, *workers)
    return done.seconds, min(map(statistics.median, json.loads(done.stdout.splitlines()[-1])))
