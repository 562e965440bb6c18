import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save, save_file

from ltr import Ranker
from tests.examples import TEST, write


def test_loading_never_validates_the_training_config(ltr, run):
    with safe_open(run / "model.safetensors", "pt") as file:
        header = json.loads(file.metadata()["ltr"]) | {"config": {"train": {"withdrawn": 1}, "loss": "gone"}}
    save_file(load_file(run / "model.safetensors"), "a.safetensors", {"ltr": json.dumps(header)})
    results = [ltr("eval", "--checkpoint", path, "--data", TEST).out for path in (run, "a.safetensors")]
    assert results[0] == results[1] and Ranker.load("a.safetensors").loss == "gone"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[:-20], "cut short"),
        (lambda whole: b"PK\x03\x04 a pickle in a zip", "no safetensors file"),
        (lambda whole: save({"weight": torch.zeros(2)}), "no model file of ltr"),
        (
            lambda whole: whole.replace(b'format\\": 2', b'format\\": 9'),
            "format 9, and this ltr reads up to 2",
        ),
        (lambda whole: whole.replace(b'hidden\\": [16]', b'hidden\\": [17]'), "do not fit together"),
    ],
)
def test_a_bad_file_is_explained(ltr, run, damage, message):
    path = write("bad.safetensors", damage((run / "model.safetensors").read_bytes()))
    assert message in ltr("eval", "--checkpoint", path, "--data", TEST, code=2).err
