import numpy as np
import pytest
import torch

from ltr import Ranker
from tests.examples import QUICK, SHOP, log_of
from tests.probes import (
    EVERY_LOSS,
    SHOP_ROWS,
    assert_same_training,
    fit,
    full_disk_after_one_epoch,
    predict,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICE = "cuda"
ROWS = SHOP_ROWS[["qid", "label", "match", "price", "stars", "brand"]][:512]


@pytest.fixture(params=["resident", "streamed"])
def free_memory(request, monkeypatch):
    """Features stream to a card that reports no room for them."""
    if request.param == "streamed":
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device=None: (0, 0))


def train_on_both(**sections):
    return [
        fit(ROWS, sampling={"max_docs": 6}, train={"device": device, "lr": 0.003}, **sections)
        for device in ("cpu", DEVICE)
    ]


@pytest.mark.parametrize(
    "loss",
    [
        *EVERY_LOSS,
        *(pytest.param({"supcon": {"scope": scope}}, id=scope) for scope in ("query", "batch", "memory")),
    ],
)
def test_each_loss_trains_as_on_the_processor(loss, free_memory):
    assert_same_training(*train_on_both(loss=loss), ROWS, tolerance=1e-2)


@pytest.mark.parametrize(
    "model", [{"type": "attention"}, {"relative": True, "frequencies": [1]}], ids=["attention", "rich"]
)
def test_each_scorer_trains_as_on_the_processor(model, free_memory):
    assert_same_training(*train_on_both(model=model), ROWS, tolerance=1e-2)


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
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    np.testing.assert_allclose(predict(Ranker.load("model.safetensors"), ROWS), scores, atol=1e-4)
