"""Several outcomes, and labels that are amounts."""

import numpy as np
import pandas as pd
import pytest

from ltr import InputError, Ranker, evaluate
from tests.examples import ROOT, read
from tests.probes import NOISELESS, assert_same_training, fit, predict

WEEK = ROOT / "data/week1.csv"
ROWS = pd.read_csv(WEEK).rename(columns={"search_id": "qid"})[:800]
GAINS, FEATURES = ROWS.click + 4 * ROWS.booking, ["qid", "price", "reviews"]
SETTINGS = {
    "model": NOISELESS | {"members": 1},
    "train": {"epochs": 2, "batch_size": 16, "lr": 0.02, "precision": "fp32"},
}


@pytest.mark.parametrize("loss", ["auto", "lambdarank", "listnet"])
@pytest.mark.parametrize("data", [{}, {"position": "position"}, {"propensity": "seen"}])
def test_outcomes_train_as_the_grades_with_that_gain_do(loss, data):
    if loss == "listnet" and "propensity" in data:
        loss = "approx_ndcg"
    rows = ROWS.assign(seen=ROWS.position**-0.5)[[*FEATURES, *data.values()]]
    data = data | {"valid_fraction": 0}
    summed = Ranker(data=data | {"label": {"click": 1, "Booking": 4}}, loss=loss, **SETTINGS)
    summed.fit(rows.join(ROWS[["click", "booking"]]), qid="qid")
    graded = fit(rows.assign(label=np.log2(1 + GAINS)), data=data, loss=loss, **SETTINGS)
    assert list(summed.feature_names_in_) == FEATURES[1:]
    assert_same_training(summed, graded, rows)


def test_each_outcome_is_reported_and_a_model_remembers_them(ltr):
    out = ltr(
        "train", "--data", WEEK, "--out=run", set=["data.label={click: 1, booking: 4}", "train.epochs=1"]
    )
    assert "position = 'position'" in out.err and "ndcg@10:booking" in out.out
    ROWS.drop(columns="position").to_csv("a.csv", index=False)
    metrics, scores = (
        ltr("eval", "--checkpoint=run", "--data=a.csv", "--json").json["metrics"],
        predict(Ranker.load("run"), ROWS),
    )
    for name, labels in {
        "ndcg@10": np.log2(1 + GAINS),
        "ndcg@10:click": ROWS.click,
        "ndcg@10:booking": ROWS.booking,
    }.items():
        assert metrics[name] == pytest.approx(evaluate(labels, scores, qid=ROWS.qid)["ndcg@10"])
    assert Ranker.load("run").score(ROWS.drop(columns="position"), qid="qid") == pytest.approx(
        metrics["ndcg@10"]
    )


def test_an_empty_outcome_is_zero_and_a_missing_one_an_error():
    ROWS.assign(revenue=(ROWS.price * ROWS.booking).replace(0, None)).to_csv("a.csv", index=False)
    data = read("a.csv", label={"revenue": 0.5, "click": -1})
    np.testing.assert_array_equal(data.labels, 0.5 * ROWS.price * ROWS.booking - ROWS.click)
    with pytest.raises(InputError, match=r"'revenu'.*data\.label"):
        read("a.csv", label={"revenu": 1})
    with pytest.raises(InputError, match="cannot be a feature"):
        read("a.csv", label={"revenue": 1}, features=["revenue", "price"])


def test_amounts_have_a_linear_gain_unless_told():
    ideal = 300 + 200 / np.log2(3)
    assert evaluate([200, 300], [2, 1], qid=[1, 1])["ndcg@10"] == pytest.approx(
        (200 + 300 / np.log2(3)) / ideal
    )
    assert evaluate([200, 300], [2, 1], qid=[1, 1], gain="exponential")["ndcg@10"] == pytest.approx(
        1 / np.log2(3)
    )
    rows = ROWS[FEATURES].assign(label=ROWS.click * np.random.default_rng(0).integers(40, 400, 800))
    small = rows.assign(label=rows.label / 100)
    for data, gain in (({}, "linear"), ({"gain": "exponential"}, "exponential")):
        ranker = fit(rows, data=data)  # Its gain holds for any labels that it is then measured on.
        for each in (rows, small):
            expected = evaluate(each.label, predict(ranker, each), qid=each.qid, gain=gain)["ndcg@10"]
            assert ranker.score(each, each.label, qid="qid") == pytest.approx(expected)
    regression = fit(rows, loss="mse")
    assert predict(regression, rows).mean() == pytest.approx(
        rows.label[rows.groupby("qid").label.transform("max") > 0].mean(), rel=0.3
    )
