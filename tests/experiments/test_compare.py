import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ltr.config import load_config
from ltr.experiments.folds import read_folds
from tests.examples import QUICK, ROOT, SHOP, TEST, TRAIN, VALID, write
from tests.probes import RECORDED, recording

DEFAULT = ROOT / "configs" / "default.yaml"


def folds(count, *settings):
    return list(read_folds(load_config(None, settings), count))


@pytest.mark.parametrize("unit", ["query_id", "day"])
def test_drawn_folds_test_each_query_once_and_keep_groups_apart(unit):
    units = pd.read_csv(SHOP)[unit]
    drawn = folds(4, f"data.train={SHOP}", *["data.split_group=day"] * (unit == "day"))
    assert sorted(np.concatenate([fold.test.rows for fold in drawn])) == list(range(3200))
    for fold in drawn:
        assert sum(units[part.rows].nunique() for part in fold.named().values()) == units.nunique()


def test_folds_by_time_never_learn_from_the_future():
    days = pd.read_csv(SHOP).day
    for fold in folds(3, f"data.train={SHOP}", "data.split_time=day"):
        train, valid, test = (days[part.rows] for part in fold.named().values())
        assert train.max() < valid.min() and valid.max() < test.min()


def test_parts_rotate_and_fold_folders_are_taken_as_they_are():
    rotated = folds(3, f"data.train=[{TRAIN}, {VALID}, {TEST}]")
    firsts = [[part.queries[0] for part in fold.named().values()] for fold in rotated]
    assert firsts == [["1", "161", "221"], ["161", "221", "1"], ["221", "1", "161"]]
    for fold, files in (("Fold1", (TRAIN, VALID, TEST)), ("Fold2", (VALID, TEST, TRAIN))):
        for name, file in zip(("train", "vali", "test"), files, strict=True):
            write(f"set/{fold}/{name}.txt", file.read_text())
    assert [fold.test.queries[0] for fold in folds(5, "data.train=set")] == ["221", "1"]


def test_it_tells_a_real_difference_from_noise_and_resumes(ltr):
    configs = DEFAULT, shutil.copy(DEFAULT, "twin.yaml"), write("blind.yaml", "data: {ignore: [1, 2]}")
    arguments = ["compare", "--data", TRAIN, "--folds=2", "--seeds=2", "--out=work"]
    arguments += [f"--config={path}" for path in configs]
    settings = [*QUICK, f"loss={RECORDED}"]
    with recording() as calls:
        first, twin, blind = ltr(*arguments, "--json", set=settings).json["results"]
    assert first["queries"] + first["skipped"] == 160 and first["margins"]["ndcg@10"] > 0
    assert twin["difference"]["ndcg@10"]["ties"] == first["queries"]
    change = blind["difference"]["ndcg@10"]
    assert change["mean"] == pytest.approx(blind["metrics"]["ndcg@10"] - first["metrics"]["ndcg@10"])
    assert change["losses"] > change["wins"]
    with recording() as calls_on_resume:
        text = ltr(*arguments, "--resume", set=settings).out
    assert calls and not calls_on_resume
    assert (
        "Worse than 'default' on ndcg@10: 'blind'" in text and "noise of 'default' on ndcg@10: 'twin'" in text
    )


def test_one_fold_is_the_training_run(ltr, run):
    (result,) = ltr("compare", "--config", run / "config.yaml", "--folds=1", "--json").json["results"]
    assert result["metrics"] == ltr("eval", "--checkpoint", run, "--data", TEST, "--json").json["metrics"]


def test_tree_baselines_learn_from_the_categories(ltr):
    shop = pd.read_csv(SHOP)[:800]
    shop[["query_id", "grade"]].assign(hint=np.where(shop.grade > 0, "up", "down")).to_csv("a.csv")
    trees = [f"--baseline={name}" for name in ("lightgbm", "lightgbm-tuned", "catboost")]
    settings = [*QUICK, "data.allow_leaks=hint"]
    results = ltr("compare", "--data=a.csv", "--folds=2", *trees, "--json", set=settings).json["results"]
    assert [result["metrics"]["ndcg@10"] > 0.85 for result in results] == [True] * 4


def test_a_missing_extra_gives_the_install_line(ltr, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "pip install '.[baselines]'" in ltr("compare", "--data", TRAIN, "--baseline=lightgbm", code=2).err


def test_runs_and_score_files_on_one_test_file(ltr, run):
    ltr("predict", "--checkpoint", run, "--data", TEST, "--out", "same.txt")
    write("perfect.txt", "\n".join(line.split()[0] for line in TEST.read_text().splitlines()))
    files = "--scores=same.txt", "--scores=perfect.txt"
    results = ltr("compare", "--run", run, *files, "--data", TEST, "--json").json["results"]
    assert [each["difference"]["ndcg@10"]["verdict"] for each in results[1:]] == ["noise", "better"]
    assert not Path("runs").exists()
