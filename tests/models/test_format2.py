"""What releases stored in format 2 still scores, resumes and retrains."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ltr import Ranker
from tests.examples import numbers_in


@pytest.fixture(autouse=True)
def stored(in_empty_folder):
    shutil.copytree(Path(__file__).with_name("format2"), ".", dirs_exist_ok=True)


def assert_scores(ltr, run, expected, tolerance):
    ltr("predict", "--checkpoint", run, "--data=rows.csv", "--out=new.txt", "--overwrite")
    np.testing.assert_allclose(numbers_in("new.txt"), numbers_in(expected), atol=tolerance)


def test_it_scores_and_keeps_its_exponential_gain(ltr):
    assert_scores(ltr, "run", "scores.txt", 1e-5)
    assert (
        ltr("eval", "--checkpoint=run", "--data=rows.csv", "--json").json["convention"]["gain"]
        == "exponential"
    )
    assert "keeps no profile" in ltr("inspect", "--checkpoint=run", "--data=rows.csv", code=2).err


@pytest.mark.parametrize("is_retyped", [False, True])
def test_it_resumes_to_the_model_that_its_release_would_have_finished(ltr, is_retyped, monkeypatch):
    monkeypatch.setattr("ltr.training.defaults._MANY_LISTS", 1)  # As if the rules for `auto` had changed.
    typed = ["data.train=rows.csv", "model={hidden: [8], members: 2, frequencies: [1], embedding: 2}"]
    typed += ["train={epochs: 2, precision: fp32, device: cpu}"]
    Path("empty.yaml").touch()
    ltr("train", "--out=run", "--resume", *["--config=empty.yaml"] * is_retyped, set=typed * is_retyped)
    assert_scores(ltr, "run", "finished-scores.txt", 1e-3)


def test_it_serves_as_train_init(ltr):
    ltr("train", "--data=rows.csv", "--out=next", set=["train={init: run, lr: 1e-9, epochs: 1}"])
    assert_scores(ltr, "next", "scores.txt", 1e-4)


def test_stored_transformers_open_in_this_release_of_their_library():
    rows = pd.read_csv("pretrained-rows.csv")
    np.testing.assert_allclose(Ranker.load("pretrained.safetensors").predict(rows), rows.score, atol=1e-5)
