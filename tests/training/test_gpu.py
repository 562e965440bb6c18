from pathlib import Path

import numpy as np
import pytest
import torch

from ltr.models.checkpoint import load_model
from ltr.training import training_set
from ltr.training.trainer import Trainer
from tests.examples import QUICK, SHOP, log_of, read
from tests.training.test_trainer import EVERY_LOSS, gradients

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SCORERS = ["model.type=attention", "model={members: 2, relative: true, frequencies: [1], dropout: 0.1}"]


@pytest.mark.parametrize(
    "setting",
    [
        *(f"loss={loss}" for loss in EVERY_LOSS),
        *(f"loss.supcon.scope={scope}" for scope in ("query", "batch", "memory")),
        *SCORERS,
    ],
)
@pytest.mark.parametrize("fits", [True, False], ids=["resident", "streamed"])
def test_gradients_equal_the_processors(setting, fits, monkeypatch):
    data, settings = read(SHOP), [setting, "sampling.max_docs=6"]
    expected = gradients(*settings, "train.device=cpu", train=data)
    monkeypatch.setattr(training_set, "fits_on", lambda device, size: fits)
    actual = gradients(*settings, "train.device=cuda", train=data)
    torch.testing.assert_close(actual.cpu(), expected, atol=1e-4, rtol=1e-2)


def test_a_run_resumes_and_its_model_moves_to_the_processor(ltr, monkeypatch):
    settings = [*QUICK, "train.device=cuda"]
    ltr("train", "--data", SHOP, "--out", "unbroken", set=settings)
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "finished", property(lambda self: len(self.history) == 1))
        ltr("train", "--data", SHOP, "--out", "broken", set=settings)
    ltr("train", "--out", "broken", "--resume")
    assert log_of("broken")[-1] == pytest.approx(log_of("unbroken")[-1], rel=1e-2)
    model, data = load_model(Path("broken")), read(SHOP)
    np.testing.assert_allclose(model.score(data), model.cuda().score(data), atol=1e-4)
