"""What a score may depend on, and what it may not."""

import numpy as np
import pandas as pd
import pytest

from tests.probes import LINEAR, SHOP_ROWS, TRAIN_ROWS, fit, lists_of, predict


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [{}, {"relative": True, "frequencies": [1], "activation": "silu"}, {"type": "attention"}],
    ids=["default", "rich", "attention"],
)
def test_scores_ignore_row_order_and_other_lists(model):
    rows, ranker = TRAIN_ROWS, fit(TRAIN_ROWS[:500], model=model)
    scores = predict(ranker, rows)
    order = np.random.default_rng(0).permutation(len(rows))
    assert_close(predict(ranker, rows.iloc[order]), scores[order])
    for qid in rows.qid.iloc[[0, -1]]:
        assert_close(predict(ranker, rows[rows.qid == qid]), scores[rows.qid == qid])

    # Repeating each document changes no statistic of a list, but this one is too long to score at once.
    first = rows[rows.qid == rows.qid[0]]
    copies = 2500 // len(first)
    together = pd.concat([rows[len(first) :], *[first] * copies])
    expected = np.concatenate([scores[len(first) :], *[scores[: len(first)]] * copies])
    assert_close(predict(ranker, together), expected)


def test_the_default_models_score_ignores_the_lists_length():
    rows, ranker = TRAIN_ROWS.assign(qid=0), fit(TRAIN_ROWS[:500])
    scores = predict(ranker, rows)
    for length in (1, 63, 64, 65):
        assert_close(predict(ranker, rows[:length]), scores[:length])


@pytest.mark.parametrize("transform", ["quantile", "log", "standard"])
def test_a_transform_keeps_order_and_tames_extremes(transform):
    random = np.random.default_rng(0)
    x = random.lognormal(0, 4, 1000)
    labels = (np.log(x) + random.normal(size=1000) > 0).astype(int).reshape(-1, 20)
    # A linear model of one feature shows the transform, up to a scale and a shift.
    ranker = fit(lists_of(labels, x=x), model=LINEAR | {"transform": transform}, train={"lr": 0.1})
    scores = predict(ranker, pd.DataFrame({"qid": 0, "x": [-np.inf, *np.sort(x), 1e30, np.inf]}))
    z = (scores - scores[1:-2].mean()) / scores[1:-2].std()
    assert (np.diff(z) >= -1e-5).all() and z[-1] > z[0]
    assert np.abs(z).max() < 40


@pytest.mark.parametrize("transform", ["quantile", "log", "standard"])
def test_a_feature_that_was_constant_in_training_has_no_say(transform):
    rows = TRAIN_ROWS[:200].assign(constant=7.0)
    ranker = fit(rows, data={"features": ["x1", "constant"]}, model={"transform": transform})
    assert_close(predict(ranker, rows.assign(constant=-1e6)), predict(ranker, rows))


def test_missing_is_neither_zero_nor_any_other_value():
    random = np.random.default_rng(0)
    missing = random.random(800) < 0.3
    labels = (missing ^ (random.random(800) < 0.1)).astype(int).reshape(-1, 10)
    rows = lists_of(labels, x=lambda rows: rows.x.mask(missing))
    scores = predict(fit(rows), pd.DataFrame({"qid": 0, "x": [np.nan, *np.linspace(-2, 2, 41)]}))
    assert scores[0] > scores[1:].max() + 0.1


def test_unseen_categories_share_a_score():
    ranker = fit(SHOP_ROWS[["qid", "label", "stars", "brand"]][:800])
    known, new, other = predict(ranker, pd.DataFrame({"qid": 0, "stars": 4, "brand": ["elm", "new", "odd"]}))
    assert new == pytest.approx(other, abs=1e-6) and new != pytest.approx(known, abs=1e-4)


def test_the_slot_of_unseen_categories_is_trained():
    # Every value is common, so only hiding values in training teaches that slot the labels' mean.
    rows = lists_of([[0, 0, 0, 4]] * 7, brand=["a", "a", "a", "b"] * 7).drop(columns="x")
    start, trained = (
        predict(
            fit(rows, model=LINEAR, loss="mse", data={"categorical": ["brand"]}, train={"epochs": epochs}),
            pd.DataFrame({"qid": [0], "brand": "new"}),
        )
        for epochs in (1, 10)
    )
    assert start != trained
