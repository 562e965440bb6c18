"""Runs that format 1's release stored still do everything that a run does."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ltr import Ranker
from tests.examples import log_of, numbers_in

# Each run's folder, the rows that it scored, and those scores.
RUNS = {
    "attention": ("../format1/run", "../format1/rows.csv", "../format1/scores.txt"),
    "muted": ("muted", "tags-valid.csv", "muted-scores.txt"),
    "preferences": ("preferences", "letor.txt", "preferences-scores.txt"),
}
each_run = pytest.mark.parametrize("name", RUNS)


@pytest.fixture(autouse=True)
def stored(in_empty_folder, monkeypatch):
    for folder in ("format1", "format1-more"):
        shutil.copytree(Path(__file__).with_name(folder), folder)
    monkeypatch.chdir("format1-more")


def assert_scores(ltr, run, name, expected, tolerance=1e-5):
    ltr("predict", "--checkpoint", run, "--data", RUNS[name][1], "--out=new.txt", "--overwrite")
    np.testing.assert_allclose(numbers_in("new.txt"), numbers_in(expected), atol=tolerance)


@each_run
def test_it_scores_evaluates_and_reports(ltr, name):
    run, rows, scores = RUNS[name]
    assert_scores(ltr, run, name, scores)
    result = ltr("eval", "--checkpoint", run, "--data", rows, "--json").json
    assert result["metrics"].keys() <= log_of(run)[0].keys()
    assert ("ndcg_corrected" in result["convention"]) == (name == "attention")
    ltr("report", "--run", run, "--out=report.html")
    assert "Feature importance" in Path("report.html").read_text()


@each_run
def test_it_resumes_to_the_model_that_its_release_would_have_finished(ltr, name):
    run, before = RUNS[name][0], log_of(RUNS[name][0])
    ltr("train", "--out", run, "--resume")
    assert log_of(run)[:-1] == before
    if name != "muted":
        return assert_scores(ltr, run, name, f"{name}-finished-scores.txt", 1e-3)
    # Its refit is a new model, which has no inputs for the muted column and so draws other weights.
    ltr("predict", "--checkpoint", run, "--data", RUNS[name][1], "--out=new.txt")
    assert np.corrcoef(numbers_in("new.txt"), numbers_in("muted-finished-scores.txt"))[0, 1] > 0.85
    ranker, rows = Ranker.load(run), pd.read_csv(RUNS[name][1])
    assert (ranker.predict(rows) == ranker.predict(rows.assign(tag=rows.tag[0]))).all()


@each_run
def test_it_refuses_to_resume_on_changed_data(ltr, name):
    data = Path("tags.csv" if name == "muted" else RUNS[name][1])
    data.write_text(data.read_text().replace(".1", ".2"))
    assert "data has changed" in ltr("train", "--out", RUNS[name][0], "--resume", code=2).err


@each_run
def test_it_reruns_from_its_config(ltr, name):
    weight = ["data.weight=weight"] if name == "muted" else []  # Unless it is named, it is a feature.
    ltr("train", "--config", Path(RUNS[name][0], "config.yaml"), "--out=again", set=weight)
    assert [each["step"] for each in log_of("again")[:-1]] == [each["step"] for each in log_of(RUNS[name][0])]
    if name == "preferences":  # The others' weights are drawn in another order, or their ids get records.
        assert_scores(ltr, "again", name, f"{name}-finished-scores.txt", 1e-2)


@each_run
def test_it_serves_as_train_init(ltr, name):
    run, _, scores = RUNS[name]
    frozen = [f"train={{init: {run}, lr: 1e-9, epochs: 1}}", "loss=auto"]
    ltr("train", "--config", Path(run, "config.yaml"), "--out=next", set=frozen)
    assert_scores(ltr, "next", name, scores)


@pytest.mark.parametrize("name", ["attention", "muted"])
def test_it_exports(ltr, name):
    assert "within" in ltr("export", "--checkpoint", RUNS[name][0], "--out=model.onnx").out
