import pickle

import numpy as np
import pytest
import torch

from ltr import Ranker
from ltr.models.noise import Noise, PooledNoise
from tests.examples import QUICK, SHOP, log_of
from tests.probes import (
    EVERY_LOSS,
    NOISELESS,
    SHOP_ROWS,
    assert_same_training,
    fit,
    full_disk_after_one_epoch,
    predict,
)
from tests.tiny_transformers import TEXT, save, searches

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICE = "cuda"
ROWS = SHOP_ROWS[["qid", "label", "match", "price", "stars", "brand"]][:512]


@pytest.fixture(params=["resident", "streamed"])
def free_memory(request, monkeypatch):
    """Features stream to a card that reports no room for them."""
    if request.param == "streamed":
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device=None: (0, 0))


@pytest.fixture
def train_on_both(monkeypatch, free_memory):
    """Each device draws its own noise, so there is none."""
    for noise in (Noise, PooledNoise):
        monkeypatch.setattr(noise, "uniform", lambda self, like: torch.ones_like(like, dtype=torch.float32))

    def train(rows=ROWS, model=None, **sections):
        settings = {"lr": 0.003, "batch_size": 7, "epochs": 2}
        sections = {"sampling": {"max_docs": 6}, "model": NOISELESS | (model or {})} | sections
        return [fit(rows, train=settings | {"device": device}, **sections) for device in ("cpu", DEVICE)]

    return train


@pytest.mark.parametrize(
    "loss",
    [
        *EVERY_LOSS,
        *(pytest.param({"supcon": {"scope": scope}}, id=scope) for scope in ("query", "batch", "memory")),
    ],
)
def test_each_loss_trains_as_on_the_processor(loss, train_on_both):
    assert_same_training(*train_on_both(loss=loss), ROWS, tolerance=1e-2)


@pytest.mark.parametrize(
    "model", [{"type": "attention"}, {"relative": True, "frequencies": [1]}], ids=["attention", "rich"]
)
def test_each_scorer_trains_as_on_the_processor(model, train_on_both):
    assert_same_training(*train_on_both(model=model), ROWS, tolerance=1e-2)


def test_clicks_train_as_on_the_processor(train_on_both):
    rows = ROWS.assign(position=ROWS.groupby("qid").cumcount() + 1)
    assert_same_training(*train_on_both(rows, data={"position": "position"}), rows, tolerance=1e-2)


@pytest.mark.parametrize("finetune", [False, True])
def test_a_cross_encoder_trains_as_on_the_processor(finetune, train_on_both):
    rows, model = searches(), {"pretrained": save("cross", True), "finetune": finetune}
    assert_same_training(*train_on_both(rows, model, data=TEXT), rows, tolerance=1e-2)


def test_a_run_resumes(ltr):
    settings = [*QUICK, f"train.device={DEVICE}"]
    ltr("train", "--data", SHOP, "--out", "unbroken", set=settings)
    with full_disk_after_one_epoch("broken"):
        ltr("train", "--data", SHOP, "--out", "broken", set=settings, code=1)
    assert len(log_of("broken")) == 1
    ltr("train", "--out", "broken", "--resume")
    assert log_of("broken")[-1] == pytest.approx(log_of("unbroken")[-1], rel=1e-2)


def test_a_model_moves_to_the_processor(monkeypatch):
    ranker = fit(ROWS, train={"device": DEVICE})
    scores = predict(ranker, ROWS)
    ranker.save("model.safetensors")
    ranker.export("model.onnx")
    assert (
        ranker.scorer_.device.type
        == Ranker.load("model.safetensors", device="auto").scorer_.device.type
        == DEVICE
    )
    assert pickle.loads(pickle.dumps(ranker)).scorer_.device.type == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    np.testing.assert_allclose(predict(Ranker.load("model.safetensors"), ROWS), scores, atol=1e-4)
