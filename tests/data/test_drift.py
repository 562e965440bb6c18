import logging

import numpy as np
import pandas as pd
import pytest

from ltr import Ranker
from tests.conftest import exit_code
from tests.examples import ROOT

WEEKS = [pd.read_csv(ROOT / f"data/week{week}.csv") for week in (1, 2)]
for year, week in enumerate(WEEKS, 2024):
    week["year"], week["discount"] = year, (week.distance > 6) * week.price
NEW = WEEKS[1]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    WEEKS[0].drop(columns="booking").to_csv(folder / "a.csv", index=False)
    assert (
        exit_code(["train", "--data", folder / "a.csv", "--out", folder / "run", "--set=train.epochs=1"]) == 0
    )
    return folder / "run"


@pytest.mark.parametrize(
    ("name", "values", "fault"),
    [
        ("price", NEW.price * 100, "middle half"),
        ("discount", NEW.discount / 100, "middle half"),
        ("production", NEW.production * 100, "middle half"),
        ("distance", -NEW.distance, "middle half"),
        ("reviews", np.nan, "100% missing"),
        ("device", None, "100% missing"),
        ("reviews", 7, "one value"),
        ("price", NEW.price.where(NEW.position < 8, -999), "-999 on 12%"),
        ("year", 0, "is 0 on 100%"),
        ("device", NEW.device.map({"mobile": "m", "desktop": "desk"}), "none of the values"),
    ],
)
def test_a_broken_column_is_named(ltr, model, name, values, fault):
    NEW.assign(**{name: values}).to_csv("a.csv", index=False)
    if fault == "none of the values":  # Scoring refuses a recoded category, unless it is an id.
        assert f"Broken: 'device' has {fault}" in ltr("inspect", "--checkpoint", model, "--data=a.csv").out
        return
    for command in (["predict", "--out=scores.txt"], ["eval"]):
        (warning,) = (
            line
            for line in ltr(*command, "--checkpoint", model, "--data=a.csv").err.splitlines()
            if "warning" in line
        )
        assert f"column {name!r}" in warning and fault in warning
    drift = ltr("inspect", "--checkpoint", model, "--data=a.csv", "--json").json["drift"]
    assert [each["column"] for each in drift if each["fault"]] == [name]


def test_columns_are_ranked_by_how_far_they_moved(ltr, model):
    NEW.assign(price=NEW.price * 1.5, distance=NEW.distance * 1.3, year=2024).to_csv("a.csv", index=False)
    drift = ltr("inspect", "--checkpoint", model, "--data=a.csv", "--json").json["drift"]
    assert [each["column"] for each in drift[:2]] == ["price", "distance"] and drift[2]["psi"] < 0.1
    assert ltr("inspect", "--checkpoint", model, "--data=a.csv").out.splitlines()[1].startswith("price")


def test_ordinary_change_and_small_requests_raise_no_alarm(model, caplog):
    ranker = Ranker.load(model)
    with caplog.at_level(logging.WARNING, "ltr"):
        for rows in (
            NEW,
            NEW[NEW.device == "mobile"],
            NEW.assign(price=NEW.price * 2),
            NEW[:8].assign(price=None),
        ):
            ranker.predict(rows, qid="search_id")
        assert not caplog.records
        ranker.predict(NEW.assign(price=np.nan), qid="search_id")
    assert "'price' is 100% missing" in caplog.text
