"""What a run leaves on disk, however it ends."""

import errno
import os
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from ltr import Ranker
from tests.examples import QUICK, SHOP, TEST, TRAIN, VALID, log_of, write

STATEFUL = [*QUICK, "loss=listmle", "loss.supcon={scope: memory}", "sampling.max_docs=9", "model.dropout=0.1"]
OWN_LOSSES = """
import torch
from ltr.losses import listnet

def scaled(scores, labels, mask, factor=1.0, reduction="mean"):
    return factor * listnet(scores, labels, mask, reduction=reduction)

calls = 0

def breaks_later(scores, labels, mask):
    global calls
    calls += 1
    return listnet(scores, labels, mask) + (scores.sum() * 0 + (1 if calls < 13 else -1)).sqrt()
"""


@pytest.fixture
def own_losses(monkeypatch):
    write("own.py", OWN_LOSSES)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("own", None)


def assert_same_runs(one, other):
    assert log_of(one) == log_of(other)
    assert Path(one, "model.safetensors").read_bytes() == Path(other, "model.safetensors").read_bytes()


def test_the_resolved_config_reruns_as_it_is(ltr, run):
    ltr("train", "--config", run / "config.yaml", "--out", "again")
    assert_same_runs(run, "again")
    assert {"loss", "lr", "grad_norm", "top_one_kl", "ndcg@10"} <= log_of(run)[0].keys()


@pytest.mark.parametrize("refit", ["false", "true"])
def test_a_full_disk_at_any_write_loses_nothing(ltr, monkeypatch, refit):
    arguments, settings = ("train", "--data", TRAIN), [*STATEFUL, "train.epochs=2", f"train.refit={refit}"]
    writes, sync = count(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: next(writes))
    ltr(*arguments, "--out", "unbroken", set=settings)
    for room in range(next(writes)):
        left = count(room, -1)

        def fill_up(file, left=left):
            if next(left) <= 0:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fill_up)
        assert "No space left" in ltr(*arguments, "--out", room, set=settings, code=1).err
        if Path(str(room), "model.safetensors").exists():
            Ranker.load(str(room))
        monkeypatch.setattr(os, "fsync", sync)
        ltr(*arguments, "--out", room, "--resume", set=settings)
        assert_same_runs("unbroken", str(room))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_process_resumes_to_the_unbroken_run(ltr, stop):
    settings = [f"--set={each}" for each in (*STATEFUL, "train.epochs=25", "train.patience=null")]
    command = [sys.executable, "-m", "ltr", "train", f"--data={TRAIN}", "--out=broken", *settings]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not Path("broken/metrics.jsonl").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode and len(log_of("broken")) < 25
    ltr("train", "--out", "broken", "--resume")
    ltr("train", "--data", TRAIN, "--out", "unbroken", *settings)
    assert_same_runs("unbroken", "broken")


def test_a_run_is_never_overwritten_or_resumed_as_another(ltr):
    data = write("a.txt", TRAIN.read_text())
    ltr("train", "--data", data, "--out", "run", set=QUICK)
    assert "--resume" in ltr("train", "--data", data, "--out", "run", set=QUICK, code=2).err
    assert "train.lr" in ltr("train", "--out", "run", "--resume", set=["train.lr=1"], code=2).err
    write(data, TRAIN.read_text().replace("1:0", "1:1"))
    assert "data has changed" in ltr("train", "--out", "run", "--resume", code=2).err


@pytest.mark.parametrize(("watched", "cause"), [("false", "loss is not finite"), ("true", "SqrtBackward")])
def test_a_non_finite_loss_names_its_step_and_keeps_the_last_model(ltr, own_losses, watched, cause):
    settings = [*QUICK, "loss=own:breaks_later", f"train.detect_anomaly={watched}"]
    error = ltr("train", "--data", TRAIN, "--out", "run", set=settings, code=1).err
    assert all(part in error for part in ("step 13, on queries '", cause, "Lower train.lr"))
    assert ltr("eval", "--checkpoint", "run", "--data", TEST, "--json").json["metrics"]["ndcg@10"] > 0.6


def test_an_own_loss_trains_and_is_not_needed_to_load(ltr, own_losses):
    ltr("train", "--data", TRAIN, "--out", "own-run", set=[*QUICK, "loss={name: own:scaled, factor: 2}"])
    ltr("train", "--data", TRAIN, "--out", "twin", set=[*QUICK, "loss={name: listnet, weight: 2}"])
    assert [record["loss"] for record in log_of("own-run")] == [record["loss"] for record in log_of("twin")]
    del sys.modules["own"]
    ltr("eval", "--checkpoint", "own-run", "--data", TEST)
    assert "own" not in sys.modules
    assert "cannot use own:absent" in ltr("train", "--data", TRAIN, set=["loss=own:absent"], code=2).err


def test_init_starts_where_the_earlier_model_ended(ltr, run):
    settings = [f"train.init={run}", "train.lr=1e-9", "train.epochs=1"]
    result = ltr("train", "--data", TEST, "--valid", VALID, "--json", set=settings).json
    assert result["valid"]["metrics"]["ndcg@10"] == max(record["ndcg@10"] for record in log_of(run))
    assert "model.hidden" in ltr("train", "--data", TEST, set=[*settings, "model.hidden=[3]"], code=2).err


def test_init_takes_in_new_categories(ltr):
    ltr("train", "--data", SHOP, "--out", "old", set=QUICK)
    ltr(
        "train",
        "--data",
        write("a.csv", SHOP.read_text().replace("elm", "fir")),
        "--out",
        "new",
        set=["train.init=old", "train.epochs=1"],
    )
    rows = pd.read_csv(SHOP)[:1].merge(pd.DataFrame({"maker": ["fir", "elm", "unseen"]}), how="cross")
    old, new = (Ranker.load(name).predict(rows.assign(brand=rows.maker), qid=0) for name in ("old", "new"))
    assert old[0] == old[2] and len(set(new)) == 3


def test_refit_trains_on_train_and_valid_up_to_the_best_epoch(ltr):
    files = "--data", TRAIN, "--valid", VALID
    result = ltr("train", *files, "--out", "run", "--json", set=[*QUICK, "train.refit=true"]).json
    first, again = log_of("run"), log_of("run/refit")
    assert len(again) == result["best_epoch"] and again[0]["step"] > first[0]["step"]
    assert Path("run/model.safetensors").read_bytes() == Path("run/refit/model.safetensors").read_bytes()
