"""Run allRank's own `main` on train.txt and vali.txt, and print the time of each training pass.

It runs in allRank's environment: `python allrank_peer.py FOLDER DROPOUT EPOCHS COPIES WORKERS...`. It repeats
the training lists `COPIES` times, and trains once with each number of loader processes.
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


def settings(folder: str, dropout: float, epochs: int) -> dict[str, Any]:
    network = {"sizes": [256, 256, 128], "input_norm": False, "activation": "ReLU", "dropout": dropout}
    lists = {"batch_size": 64, "slate_length": 240, "num_workers": 0}
    return {
        "model": {"fc_model": network, "transformer": None, "post_model": {"d_output": 1}},
        "data": {"path": folder, "validation_ds_role": "vali"} | lists,
        "optimizer": {"name": "Adam", "args": {"lr": 0.001}},
        "lr_scheduler": {"name": None, "args": {}},
        "training": {"epochs": epochs, "early_stopping_patience": 100, "gradient_clipping_norm": None},
        "loss": {"name": "listNet", "args": {}},
        "metrics": ["ndcg_10"],
        "val_metric": "ndcg_10",
    }


def main(folder: str, dropout: str, epochs: str, copies: str, *workers: str) -> None:
    stand_in_for_unused_imports()
    import allrank.main

    fit = allrank.main.fit
    loaders = []

    def timed_fit(train_dl: Any, **arguments: Any) -> Any:
        lists = train_dl.dataset
        lists.X_by_qid, lists.y_by_qid = lists.X_by_qid * int(copies), lists.y_by_qid * int(copies)
        for count in workers:
            loaders.append(TimedLoader(allrank.main.create_data_loaders(lists, lists, int(count), 64)[0]))
            result = fit(train_dl=loaders[-1], **arguments)
        return result

    allrank.main.fit = timed_fit
    with tempfile.TemporaryDirectory() as job:
        config = Path(job, "config.json")
        config.write_text(json.dumps(settings(folder, float(dropout), int(epochs))))
        sys.argv[1:] = ["--job-dir", job, "--run-id", "bench", "--config-file-name", str(config)]
        allrank.main.run()
    print(json.dumps([each.seconds[::2] for each in loaders]))  # Every second pass only scores.


if __name__ == "__main__":
    main(*sys.argv[1:])
