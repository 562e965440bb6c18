"""Each benchmark suite runs, at a tiny size. Its commands run in this process, and its peers are mocks."""

import io
import json
import sys
from contextlib import redirect_stdout
from functools import partial
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest

from scripts.bench import timing, workload
from scripts.bench.__main__ import SUITES, main
from scripts.bench.workload import generated
from tests.conftest import exit_code
from tests.examples import write
from tests.tiny_transformers import save, searches


class Peers:
    """Stands for allRank's losses and for XGBoost."""

    def __getattr__(self, name):
        return lambda first, *others, **options: first.sum() if name != "DMatrix" else None


def run_here(command, done):
    """Of each command of `ltr` that is slow at any size, only the first call runs."""
    if "allrank_peer" in command[1]:
        json.dump([[1.0]], sys.stdout)
    elif "sentence_transformers_peer" in command[1]:
        json.dump({"scoring": 1, "training": 1, "scores": [0] * len(pd.read_parquet(command[4]))}, sys.stdout)
    elif command[1] == "-c":
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", command[2:])
            exec(command[2], {})
    else:
        arguments = command[command.index("ltr") + 1 :]
        if arguments[0] not in done:
            assert exit_code(arguments) == 0
        done.update({arguments[0]} & {"export", "report", "tune", "compare"})


@pytest.fixture(autouse=True)
def mocked(monkeypatch, suite):
    done = {"export"}  # The serving suite runs it.

    def measured(command):
        if "--node-rank=1" in command:
            return timing.Finished(1.0, 1.0, "")
        with redirect_stdout(io.StringIO()) as out:
            run_here(command, done if suite == "commands" else set())
        return timing.Finished(1.0, 1.0, out.getvalue())

    monkeypatch.setattr(timing, "_measured", measured)
    monkeypatch.setattr(timing, "max_repeats", 1)
    monkeypatch.setitem(sys.modules, "xgboost", Peers())
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    if suite == "fit":
        trees = SimpleNamespace(LGBMRanker=partial(lightgbm.LGBMRanker, n_estimators=3, n_jobs=1))
        monkeypatch.setattr("scripts.bench.fit.lightgbm", trees)
    if suite in ("serving", "commands"):  # Text and tags take long to export.
        monkeypatch.setattr(
            workload, "generated", lambda *sizes: generated(*sizes)[["qid", "label", "item_id", "price"]]
        )
    if suite == "losses":
        monkeypatch.setattr("scripts.bench.losses.allrank_losses", lambda _: Peers())
    if suite == "gpu":
        monkeypatch.setattr("scripts.bench.gpu.device_name", lambda: "a GPU")
    if suite == "pretrained":
        monkeypatch.setattr("scripts.bench.pretrained.CROSS_ENCODER", save("cross", True))
        monkeypatch.setattr("scripts.bench.pretrained.SENTENCE_ENCODER", save("sentence", False))


@pytest.mark.parametrize("suite", SUITES)
def test_the_suite_prints_its_figures(suite, capsys):
    random = np.random.default_rng(0)
    pairs = [" ".join(f"{at}:{value:.2f}" for at, value in enumerate(random.random(4), 1)) for _ in range(96)]
    write(
        "mslr/a.txt",
        "".join(f"{random.integers(3)} qid:{at // 8} {each} \r\n" for at, each in enumerate(pairs)),
    )
    rows = searches(20)
    for part in range(5):
        write(f"set/S{part}.parquet", rows[rows.qid % 5 == part].to_parquet(index=False))
    main(
        [
            suite,
            "--mslr=mslr",
            "--scale=0.0005",
            *["--sets=set"] * (suite in ("fit", "columns", "pretrained")),
        ]
    )
    table = [line.split("|") for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert len(table) > 2 and len(table[2]) == len(table[0]) and "nan" not in str(table)
