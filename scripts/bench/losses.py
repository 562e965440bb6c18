"""Each loss's forward and backward pass beside allRank's, and its training pass beside ListNet's."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from ltr import losses
from ltr.batching.padding import padded_index
from ltr.io.read import read_dataset
from scripts.bench.allrank_peer import stand_in_for_unused_imports
from scripts.bench.timing import header, medians, row
from scripts.bench.training import training_pass
from scripts.bench.workload import SAME_NETWORK, Workload

PEERS: dict[str, tuple[str, dict[str, Any]]] = {
    "listnet": ("listNet", {}),
    "listmle": ("listMLE", {}),
    "mse": ("pointwise_rmse", {"no_of_levels": 1}),
    "ranknet": ("rankNet", {}),
    "lambdarank": ("lambdaLoss", {"weighing_scheme": "lambdaRank_scheme"}),
    "lambdaloss": ("lambdaLoss", {"weighing_scheme": "ndcgLoss2PP_scheme"}),
    "approx_ndcg": ("approxNDCGLoss", {}),
    "neural_ndcg": ("neuralNDCG", {}),
}
VARIANTS = [
    *(f"loss={name}" for name in ("focal", "listmle", "mse", "bce", "ranknet", "lambdarank", "lambdaloss")),
    *(
        f"loss={name}"
        for name in ("{name: listmle, ties: partial}", "approx_ndcg", "neural_ndcg", "wassrank")
    ),
    *(f"loss.supcon.scope={scope}" for scope in ("query", "batch", "memory")),
    "sampling.max_docs=32",
    "model.type=attention",
]


def allrank_losses(workload: Workload) -> Any:
    where = [workload.allrank, "-c", "import site; print(site.getsitepackages()[0])"]
    sys.path.append(subprocess.check_output(where, text=True).strip())
    stand_in_for_unused_imports()
    from allrank.models import losses as peer

    return peer


def both_ways(loss: Callable[..., torch.Tensor], scores: torch.Tensor, *labels: torch.Tensor) -> None:
    loss(scores.clone().requires_grad_() * 1, *labels).backward()


def run(workload: Workload) -> None:
    peer, data = allrank_losses(workload), read_dataset([workload.valid])
    shapes = {"64 MSLR lists": data.lengths[:64], "4 lists of 1,000": np.full(4, workload.scaled(1000, 8))}
    header(
        "loss", *(f"{name}: {column}" for name in shapes for column in ("ltr, ms", "allRank, ms", "ratio"))
    )
    for name, (their_name, options) in PEERS.items():
        cells = []
        for lengths in shapes.values():
            index, real = padded_index(np.cumsum(lengths) - lengths, lengths)
            labels = torch.tensor(data.labels[index])
            mask = torch.tensor(real)
            scores = torch.randn(real.shape)
            ours, theirs = medians(
                partial(both_ways, getattr(losses, name), scores, labels, mask),
                partial(
                    both_ways, partial(getattr(peer, their_name), **options), scores, labels.where(mask, -1)
                ),
                repeats=15 if name in ("listnet", "listmle", "mse") else 3,
            )
            cells += [1000 * ours, 1000 * theirs, theirs / ours]
        row(f"`{name}`", *cells)

    print()
    header("setting", "one training pass, s", "times ListNet's")
    data = read_dataset([workload.train])
    plain = training_pass(data, SAME_NETWORK)
    for setting in VARIANTS:
        seconds = training_pass(data, [*SAME_NETWORK, setting], repeats=3)
        row(f"`{setting}`", seconds, seconds / plain)
