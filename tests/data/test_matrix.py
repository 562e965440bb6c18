import tempfile

import numpy as np
import pytest

from ltr.data import matrix
from ltr.io import streaming
from tests.examples import ROOT, SHOP, TRAIN, numbers_in


@pytest.mark.parametrize("path", [TRAIN, SHOP, ROOT / "data/products.csv"])
def test_features_on_disk_give_the_same_model_and_leave_nothing(ltr, path, monkeypatch, tmp_path):
    def scores(name):
        notices = ltr("train", "--data", path, "--out", name, set=["train.epochs=2"]).err
        ltr("predict", "--checkpoint", name, "--data", path, "--out", f"{name}.txt")
        return numbers_in(f"{name}.txt"), "in a temporary file" in notices

    in_memory, _ = scores("memory")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(matrix, "fits_in_memory", lambda size: size < 5000)
    monkeypatch.setattr(streaming, "WINDOW_BYTES", 4096)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    np.testing.assert_equal(scores("disk"), (in_memory, True))
    assert not list(scratch.iterdir())
