"""The training pass at MSLR-WEB30K's size on a CUDA GPU, beside allRank's with its best worker count."""

import torch

from ltr.io.read import read_dataset
from scripts.bench.timing import header, row
from scripts.bench.training import allrank, training_pass
from scripts.bench.workload import SAME_NETWORK, Workload

VARIANTS = [
    "train.precision=bf16",
    "train.precision=fp32",
    "train.batch_size=512",
    "loss=listmle",
    "loss=lambdarank",
    "model.type=attention",
]


def device_name() -> str:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA GPU.")
    return torch.cuda.get_device_name()


def run(workload: Workload) -> None:
    header(device_name(), "one training pass, s", "times faster than allRank")
    peer = allrank(workload, 0.0, epochs=2, copies=10, workers=(4, 8, 14))[1]
    data = read_dataset([workload.large])
    row("allRank", peer, 1)
    for setting in VARIANTS:
        ours = training_pass(data, [*SAME_NETWORK, setting], repeats=3)
        row(f"`{setting}`", ours, peer / ours if setting.startswith("train.precision") else "")
    row("the default model", training_pass(data, [], repeats=3), "")
