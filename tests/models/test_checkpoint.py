import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save

from ltr.models import checkpoint
from tests.examples import TEST, log_of, numbers_in, write

STORED = Path(__file__).with_name("format1")


def test_a_stored_model_of_format_1_gives_its_scores(ltr):
    ltr("predict", "--checkpoint", STORED / "run", "--data", STORED / "rows.csv", "--out", "scores.txt")
    np.testing.assert_allclose(numbers_in("scores.txt"), numbers_in(STORED / "scores.txt"), atol=1e-5)


def test_a_stored_run_of_format_1_resumes_and_reports(ltr):
    shutil.copytree(STORED, "stored")
    assert len(log_of("stored/run")) == 2
    ltr("train", "--out", "stored/run", "--resume")
    assert log_of("stored/run")[:2] == log_of(STORED / "run") and len(log_of("stored/run")) == 3
    ltr("report", "--run", "stored/run", "--out", "report.html")
    assert "Feature importance" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[:-20], "cut short"),
        (lambda whole: b"PK\x03\x04 a pickle in a zip", "no safetensors file"),
        (lambda whole: save({"weight": torch.zeros(2)}), "no model file of ltr"),
        (
            lambda whole: whole.replace(b'format\\": 1', b'format\\": 9'),
            "format 9, and this ltr reads up to 1",
        ),
        (lambda whole: whole.replace(b'hidden\\": [16]', b'hidden\\": [17]'), "do not fit together"),
    ],
)
def test_a_bad_file_is_explained(ltr, run, damage, message):
    path = write("bad.safetensors", damage(checkpoint.model_path(run).read_bytes()))
    assert message in ltr("eval", "--checkpoint", path, "--data", TEST, code=2).err
