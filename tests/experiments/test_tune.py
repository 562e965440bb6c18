from pathlib import Path

from ltr.config import load_config
from tests.examples import QUICK, TEST, TRAIN, write

FIXED = [setting for setting in QUICK if not setting.startswith("train.lr")]


def test_the_best_config_trains_to_its_result_and_test_data_is_never_opened(ltr):
    settings = [*FIXED, "data.test=test.txt"]
    found = ltr("tune", "--data", TRAIN, "--trials=4", "--json", set=settings).json
    assert found["trials"] == 4 and found["best"] >= found["untuned"]
    assert load_config(Path(found["config_file"])).model.hidden == [16]
    write("test.txt", TEST.read_text())
    assert (
        ltr("train", "--config", found["config_file"], "--json").json["valid"]["metrics"]["ndcg@10"]
        == found["best"]
    )


def test_an_own_space_is_pruned_and_resumes_as_if_unbroken(ltr):
    space = write("space.yaml", "train.lr: {low: 1e-6, high: 0.1, log: true}\nloss.name: [listnet, mse]\n")
    arguments, settings = ("tune", "--data", TRAIN, "--space", space, "--json"), [*FIXED, "train.epochs=4"]
    unbroken = ltr(*arguments, "--trials=9", "--out=one", set=settings).json
    ltr(*arguments, "--trials=5", "--out=two", set=settings)
    resumed = ltr(*arguments, "--trials=9", "--out=two", "--resume", set=settings).json
    assert resumed | {"config_file": ""} == unbroken | {"config_file": ""}
    assert unbroken["pruned"] and unbroken["best"] > unbroken["untuned"]


def test_a_spent_time_budget_still_gives_a_config(ltr):
    found = ltr("tune", "--data", TRAIN, "--minutes=0.001", "--trials=500", "--json", set=FIXED).json
    assert found["trials"] < 500 and Path(found["config_file"]).exists()


def test_a_bad_space_fails_before_any_trial(ltr):
    space = write("space.yaml", "train.lr: [0.1]\nmodel.dropout: {low: 0.0, high: 2.0}\n")
    assert "space.yaml:2: model.dropout" in ltr("tune", "--data", TRAIN, "--space", space, code=2).err
