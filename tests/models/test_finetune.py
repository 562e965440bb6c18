"""A cross-encoder that trains with the rest of the model."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from ltr import Ranker
from ltr.models.pretrained import finetuned
from tests.examples import log_of
from tests.probes import FULL_BATCH, NOISELESS, assert_same_training, fit, full_disk_after_one_epoch, predict
from tests.tiny_transformers import TEXT, save, searches

ROWS = searches()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = save(tmp_path_factory.mktemp("cross"), True, max_tokens=512)
    return {"pretrained": folder, "finetune": True, "hidden": [8], "relative": False, **NOISELESS}


def test_finetuning_learns_what_only_the_text_tells(model):
    rows, train = searches(80), {"epochs": 6, "batch_size": 8, "lr": 0.003}
    tuned = fit(rows[:360], data=TEXT, model=model, train=train | {"finetune_lr": 0.005})
    fixed = fit(rows[:360], data=TEXT, model=model | {"finetune": False}, train=train)
    assert (
        tuned.score(rows[360:], "label", qid="qid")
        > 0.99
        > 0.93
        > fixed.score(rows[360:], "label", qid="qid")
    )


def test_the_cross_encoder_has_its_own_rate(model):
    """Adam's first update moves each weight by the rate."""
    train = {"finetune_lr": 0.001, "lr": 0.1, "warmup_steps": 0, **FULL_BATCH}
    tuned = fit(ROWS, data=TEXT, model=model, train=train).scorer_.encoder.cross_encoder
    before, after = load_file(f"{model['pretrained']}/model.safetensors"), tuned.network.network.state_dict()
    moved = {name: (after[name] - before[name]).abs().max().item() for name in before}
    assert moved["bert.embeddings.word_embeddings.weight"] == 0
    assert moved["bert.encoder.layer.0.output.dense.weight"] == pytest.approx(0.001, rel=0.01)
    assert max(moved.values()) == pytest.approx(0.001, rel=0.01)


def test_accumulation_gives_the_larger_batchs_update(model, monkeypatch):
    monkeypatch.setattr("ltr.models.embeddings._TOKEN_DROPOUT", 0)
    settings = {"data": TEXT, "model": model | {"records": False}, "loss": "lambdarank"}
    whole, parts = (
        fit(
            ROWS,
            **settings,
            train={"epochs": 2, "finetune_lr": 0.001, "batch_size": size, "accumulate": 20 // size},
        )
        for size in (20, 5)
    )
    assert_same_training(whole, parts, ROWS)


def test_a_long_list_keeps_few_activations_and_the_whole_gradient(model, monkeypatch):
    rows = searches(1, 300)
    rows["title"] += " desk" * 30

    def trained(room):
        monkeypatch.setitem(finetuned._KEPT_VALUES, "cpu", room)
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda each: kept.append(each.numel()) or each, lambda each: each
        ):
            return fit(rows, data=TEXT, model=model, train={"epochs": 2, "finetune_lr": 0.001}), sum(kept)

    (plain, kept_by_plain), (bounded, kept_by_bounded) = trained(10**9), trained(50_000)
    assert_same_training(plain, bounded, rows, 1e-4)
    assert kept_by_bounded < kept_by_plain / 4


def test_it_resumes_and_scores_after_the_source_has_gone(ltr, model):
    ROWS.to_csv("a.csv", index=False)
    shutil.copytree(model["pretrained"], "cross")
    settings = ["data.text=[query,title]", "model={pretrained: cross, finetune: true}", "train.epochs=2"]
    settings += ["sampling.max_docs=4", "train.finetune_lr=0.001", "train.precision=fp32"]
    ltr("train", "--data=a.csv", "--out=whole", set=settings)
    with full_disk_after_one_epoch("run"):
        ltr("train", "--data=a.csv", "--out=run", set=settings, code=1)
    shutil.rmtree("cross")
    ltr("train", "--out=run", "--resume")
    assert log_of("run") == log_of("whole")
    np.testing.assert_array_equal(*(predict(Ranker.load(name), ROWS) for name in ("run", "whole")))
    ltr(
        "train",
        "--data=a.csv",
        "--out=next",
        set=["train.init=run", "train.precision=bf16", "train.epochs=1"],
    )
    ltr("report", "--run=next", "--out=report.html")
