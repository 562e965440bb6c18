"""A researcher's own backbone, loss and metric, by name and as objects."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from ltr import InputError, Ranker, evaluate, own
from tests.examples import TRAIN, VALID, log_of, numbers_in, read, write
from tests.probes import SMALL, differ, fit, full_disk_after_one_epoch, predict

CODE = """
import torch

open("imported", "w").close()


class Net(torch.nn.Module):
    def __init__(self, inputs, width=4):
        super().__init__()
        self.rows = torch.nn.Sequential(torch.nn.Linear(inputs, width), torch.nn.Dropout(0.1))

    def forward(self, x: OnlyForTypeCheckers, mask):
        hidden = self.rows(x).tanh() * mask[..., None]
        return hidden - hidden.sum(1, keepdim=True) / mask.sum(1)[:, None, None]


def hit(labels, scores, k=1):
    return (labels[scores.argsort()[::-1][:k]] > 0).any()
"""
SETTINGS = ["model={type: mine:Net, options: {width: 6}}", "metrics=[mine:hit@2, ndcg@10]", "train.epochs=3"]
SETTINGS += ["train.lr=0.03", "train.batch_size=16"]


@pytest.fixture(autouse=True)
def mine(in_empty_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("mine.py", CODE)
    sys.modules.pop("mine", None)


def test_an_own_backbone_trains_resumes_compares_and_exports(ltr):
    whole = ltr("train", "--data", TRAIN, "--out=whole", "--json", set=SETTINGS).json["valid"]["metrics"]
    assert whole["ndcg@10"] > 0.75 and Ranker.load("whole").scorer_.backbone.width == 6
    with full_disk_after_one_epoch("run"):
        ltr("train", "--data", TRAIN, "--out=run", set=SETTINGS, code=1)
    ltr("train", "--out=run", "--resume")
    assert log_of("run") == log_of("whole")
    ltr("export", "--checkpoint=run", "--out=model.onnx")
    results = ltr("compare", "--data", TRAIN, "--folds=2", "--baseline=lightgbm", "--json", set=SETTINGS).json
    assert all(each["metrics"]["mine:hit@2"] > 0.8 for each in results["results"])


def test_a_checkpoint_runs_no_code_unasked(ltr):
    ltr("train", "--data", TRAIN, "--out=net", set=[SETTINGS[0], "train.epochs=1"])
    ltr("train", "--data", TRAIN, "--out=metric", set=[SETTINGS[1], "train.epochs=1"])
    expected = Ranker.load("net").scorer_.score(read(VALID))
    own._allowed.clear(), sys.modules.pop("mine"), Path("imported").unlink()

    scoring = ["predict", "--checkpoint=net", "--data", VALID, "--out=scores.txt"]
    for command in (
        scoring,
        ["export", "--checkpoint=net", "--out=a.onnx"],
        ["train", "--data", VALID, "--set=train.init=net"],
    ):
        assert "--set model.type=mine:Net" in ltr(*command, code=2).err
    with pytest.raises(InputError, match="never run unasked"):
        Ranker.load("net")
    assert list(ltr("eval", "--checkpoint=metric", "--data", VALID, "--json").json["metrics"]) == ["ndcg@10"]
    ltr("report", "--run=metric", "--run=net", "--out=report.html")
    assert not Path("imported").exists()

    ltr(*scoring, set=["model.type=mine:Net"])
    np.testing.assert_allclose(numbers_in("scores.txt"), expected, atol=1e-6)
    ltr("eval", "--checkpoint=metric", "--data", VALID, "--metric=mine:hit")


def test_the_api_takes_the_objects():
    class Linear(torch.nn.Linear):
        def __init__(self, inputs):
            super().__init__(inputs, 1)

    def squared(scores, labels, mask, shift=0.0):
        return ((scores - labels - shift).square() * mask).sum(1)

    def top_label(labels, scores):
        return labels[scores.argmax()]

    settings = {"model": {"type": Linear}, "metrics": [top_label], "train": {"epochs": 30, "lr": 0.1}}
    ranker, shifted = (fit(loss=loss, **settings) for loss in (squared, {"name": squared, "shift": 3}))
    scores = predict(ranker)
    assert predict(shifted).mean() - scores.mean() == pytest.approx(3, abs=0.3) and differ(scores, 0 * scores)
    best = SMALL.label[SMALL.assign(score=scores).groupby("qid").score.idxmax()].mean()
    assert ranker.score(SMALL, "label") == pytest.approx(best)
    both = evaluate(SMALL.label, scores, qid=SMALL.qid, metrics=[lambda y, s: 1, lambda y, s: 2])
    assert list(both.values()) == [1, 2]
    tied = evaluate(np.tile([1, 0], 500), np.zeros(1000), qid=np.arange(1000) // 2, metrics=top_label)
    assert list(tied.values()) == [pytest.approx(0.5, abs=0.1)]

    ranker.save("model.safetensors")
    own._allowed.clear()
    Linear.__module__ = "moved"
    np.testing.assert_array_equal(predict(loaded := Ranker.load("model.safetensors", Linear)), scores)
    with pytest.raises(InputError, match="top_label, which is never run unasked"):
        loaded.score(SMALL, "label")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("{type: mine:Nett}", "cannot use mine:Nett"),
        ("{type: mine:Net, options: {depth: 2}}", "unexpected keyword argument 'depth'"),
        ("{type: mine:Net, hidden: [8]}", "model.hidden has no effect"),
        ("{options: {width: 2}}", "model.options has no effect"),
    ],
)
def test_a_misfit_is_explained(ltr, model, message):
    assert message in ltr("train", "--data", TRAIN, set=[f"model={model}"], code=2).err
