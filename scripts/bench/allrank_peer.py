"""Run allRank's own `main` on train.txt and vali.txt, and print the time of each training pass.

It runs in allRank's environment: `python allrank_peer.py FOLDER DROPOUT [WORKERS]`.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path
from types import SimpleNamespace
from typing import Any


def compose(steps: list[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    return lambda sample: reduce(lambda value, step: step(value), steps, sample)


def stand_in_for_unused_imports() -> None:
    """allRank imports three heavy or withdrawn packages, and on local files uses only `Compose`."""
    modules: dict[str, Any] = sys.modules
    modules["torchvision.transforms"] = transforms = SimpleNamespace(Compose=compose)
    modules["torchvision"] = SimpleNamespace(transforms=transforms)
    modules["gcsfs"] = SimpleNamespace()
    modules["pkg_resources"] = SimpleNamespace(Requirement=None, resource_filename=None)


class TimedLoader:
    def __init__(self, loader: Any) -> None:
        self.loader, self.seconds = loader, list[float]()

    def __iter__(self) -> Iterator[Any]:
        started = time.perf_counter()
        yield from self.loader
        self.seconds.append(time.perf_counter() - started)


def settings(folder: str, dropout: float, workers: int) -> dict[str, Any]:
    network = {"sizes": [256, 256, 128], "input_norm": False, "activation": "ReLU", "dropout": dropout}
    lists = {"batch_size": 64, "slate_length": 240, "num_workers": workers}
    return {
        "model": {"fc_model": network, "transformer": None, "post_model": {"d_output": 1}},
        "data": {"path": folder, "validation_ds_role": "vali"} | lists,
        "optimizer": {"name": "Adam", "args": {"lr": 0.001}},
        "lr_scheduler": {"name": None, "args": {}},
        "training": {"epochs": 10, "early_stopping_patience": 100, "gradient_clipping_norm": None},
        "loss": {"name": "listNet", "args": {}},
        "metrics": ["ndcg_10"],
        "val_metric": "ndcg_10",
    }


def main(folder: str, dropout: str, workers: str = "0") -> None:
    stand_in_for_unused_imports()
    import allrank.main

    fit = allrank.main.fit
    loaders = []

    def timed_fit(train_dl: Any, **arguments: Any) -> Any:
        loaders.append(TimedLoader(train_dl))
        return fit(train_dl=loaders[0], **arguments)

    allrank.main.fit = timed_fit
    with tempfile.TemporaryDirectory() as job:
        config = Path(job, "config.json")
        config.write_text(json.dumps(settings(folder, float(dropout), int(workers))))
        sys.argv[1:] = ["--job-dir", job, "--run-id", "bench", "--config-file-name", str(config)]
        allrank.main.run()
    print(json.dumps(loaders[0].seconds[::2]))  # Every second pass only scores the training set.


if __name__ == "__main__":
    main(*sys.argv[1:])
