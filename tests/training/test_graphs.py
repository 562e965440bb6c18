"""What a CUDA graph needs of a training pass, as far as a CPU can show it."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from ltr.batching.batches import Padded
from ltr.config.losses import parse_loss
from ltr.training import graphs
from tests.probes import EVERY_LOSS, NOISELESS, SHOP_ROWS, assert_same_training, fit

ROWS = SHOP_ROWS[["qid", "label", "match", "price", "stars"]][:400].sample(frac=0.8, random_state=0)


@pytest.mark.parametrize("loss", [*EVERY_LOSS, pytest.param({"supcon": {}}, id="supcon")])
def test_a_pass_depends_only_on_its_shape_and_its_tensors(loss, monkeypatch):
    """The mock of a graph calls the function that was captured, which knows only the batch of that time."""
    replays = []

    def capture(self, function, inputs):
        def replay():
            replays.append(output.resize_as_(result := function(*inputs)).copy_(result))

        return graphs._Graph(SimpleNamespace(replay=replay), inputs, output := torch.zeros(0))

    sections = {"loss": loss, "model": NOISELESS | {"hidden": [8]}, "sampling": {"max_docs": 6}}
    sections["train"] = {"batch_size": 7, "epochs": 2, "lr": 0.003}
    plain = fit(ROWS, **sections)
    monkeypatch.setattr("ltr.training.training_set.can_capture", lambda config, device: True)
    monkeypatch.setattr(graphs.Replayer, "_capture", capture)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    assert_same_training(plain, fit(ROWS, **sections), ROWS)
    assert len(replays) > 10


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_only_a_loss_that_says_so_reads_values_back(loss):
    """Tensors on the meta device have no values to read."""
    with torch.device("meta"):
        scores, cells = torch.zeros(2, 3, 5, requires_grad=True), torch.zeros(3, 5)
    lists = Padded(cells.long(), cells.bool(), cells, cells, cells, cells[:, 0], None, 1.0)
    for term in parse_loss(loss).terms:
        with pytest.raises((RuntimeError, NotImplementedError)) if term.synchronizes else nullcontext():
            term(scores, lists).sum().backward()
