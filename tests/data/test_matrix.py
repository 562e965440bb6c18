import tempfile

import numpy as np
import pytest

from ltr.data import matrix, streaming
from tests.examples import SHOP, TRAIN, read, trainer


@pytest.mark.parametrize("path", [TRAIN, SHOP])
def test_features_on_disk_give_the_same_model_and_leave_nothing(path, monkeypatch, tmp_path, caplog):
    in_memory = trainer(train=read(path)).fit().score(read(path))
    caplog.set_level("INFO")
    monkeypatch.setattr(matrix, "fits_in_memory", lambda size: size < 5000)
    monkeypatch.setattr(streaming, "WINDOW_BYTES", 4096)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    data = read(path)
    np.testing.assert_array_equal(trainer(train=data).fit().score(data), in_memory)
    assert "in a temporary file" in caplog.text
    assert not list(tmp_path.iterdir())
