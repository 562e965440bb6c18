"""The training pass at MSLR-WEB30K's size on a CUDA GPU, beside allRank's with its best worker count."""

import torch

from scripts.bench.timing import header, row
from scripts.bench.training import allrank, training_pass
from scripts.bench.workload import SAME_NETWORK, Workload


def run(workload: Workload) -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA GPU.")
    passes = {workers: allrank(workload.large, workload, 0.0, workers)[1] for workers in (0, 4, 8)}
    workers = min(passes, key=passes.__getitem__)
    header(torch.cuda.get_device_name(), "ltr, s", f"allRank with {workers} workers, s", "ratio")
    for precision in ("bf16", "fp32"):
        ours = training_pass(
            workload.large, [*SAME_NETWORK, "train.device=cuda", f"train.precision={precision}"]
        )
        row(f"one training pass, {precision}", ours, passes[workers], passes[workers] / ours)
