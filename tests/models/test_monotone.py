import numpy as np
import onnxruntime
import pandas as pd
import pytest

from ltr import InputError, Ranker
from tests.examples import ROOT
from tests.probes import fit, lists_of, predict

DIRECTIONS = {"up": "increasing", "down": "decreasing"}
# Both features' true effects go against their constraints for half of their range.
ROWS = pd.read_csv(ROOT / "data/products.csv")[:800].rename(columns={"query_id": "qid"}).drop(columns="grade")
ROWS[["up", "down", "free"]] = np.random.default_rng(0).normal(size=(800, 3))
ROWS["label"] = np.digitize(ROWS.free * ROWS.up - ROWS.up**2 + np.sin(3 * ROWS.down), [-1, 0.5])
ROWS.loc[::11, "down"] = np.nan
NUMBERS = ROWS[["qid", "label", "up", "down", "free"]]


def worst_changes(score, rows):
    """The largest fall of a moved document's score, and of its lead over any other in its list."""
    random, before, falls = np.random.default_rng(1), score(rows).reshape(-1, 8), []
    for name, sign in (("up", 1), ("down", -1)):
        for step in (1e-3, 0.3, 3, 1e30):
            moved, changed = random.integers(8, size=len(before)), rows.copy()
            changed.loc[np.arange(len(before)) * 8 + moved, name] += sign * step
            changes = score(changed).reshape(-1, 8) - before
            own = changes[np.arange(len(before)), moved]
            falls.append([-own.min(), (changes - own[:, None]).max()])
    return np.max(falls, 0)


@pytest.mark.parametrize(
    ("rows", "model"),
    [
        (ROWS, {"frequencies": [1, 2], "members": 2}),
        (NUMBERS, {"hidden": [5, 3, 1], "transform": "log", "relative": True, "members": 3}),
        (NUMBERS, {"hidden": [], "transform": "standard", "frequencies": [1]}),
    ],
)
def test_a_better_value_never_lowers_a_score_or_a_rank(rows, model):
    model, train = model | {"noise": 0}, {"epochs": 4, "lr": 0.05}
    constrained, free = (
        fit(rows, model=model | more, train=train) for more in ({"monotone": DIRECTIONS}, {})
    )
    assert worst_changes(lambda each: predict(constrained, each), rows).max() < 1e-5
    assert worst_changes(lambda each: predict(free, each), rows).min() > 1e-3


def test_it_holds_after_a_warm_start_and_in_onnx():
    model = {"monotone": {"UP": 1, "down": -1, "free": 0}, "relative": True, "frequencies": [1], "members": 2}
    fit(NUMBERS, model=model).save("first.safetensors")
    fit(NUMBERS, train={"init": "first.safetensors", "lr": 0.1, "epochs": 3}).save("model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")

    def score(rows):
        lists = rows[["up", "down", "free"]].to_numpy("f4").reshape(-1, 8, 3)
        return np.concatenate([session.run(None, {"features": each})[0] for each in lists])

    assert worst_changes(score, NUMBERS).max() < 1e-5


def test_a_constrained_model_still_learns_interactions_and_concave_shapes():
    x, z = np.random.default_rng(0).normal(size=(2, 3200))
    rows = lists_of(np.digitize(np.minimum(x, z), [-1, -0.3, 0.4]).reshape(-1, 8), x=x, z=z)
    ranker = fit(rows, model={"monotone": {"x": 1, "z": 1}, "noise": 0, "members": 2}, train={"epochs": 8})
    assert ranker.score(rows, "label", qid="qid") > 0.99


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"monotone": {"upp": 1}}, "'upp' is no feature. Did you mean 'up'"),
        ({"monotone": {"listed": 1}}, "times column"),
        ({"monotone": {"up": "rising"}}, "'increasing' or 'decreasing'"),
        ({"monotone": DIRECTIONS, "type": "attention"}, "cannot be guaranteed"),
        ({"monotone": DIRECTIONS, "activation": "silu"}, "never falls"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        Ranker(model=model).fit(ROWS, "label", qid="qid")


def test_the_trees_get_the_same_constraints(ltr):
    x = np.random.default_rng(0).normal(size=1200)
    lists_of(
        (x + np.random.default_rng(1).normal(size=1200) / 3 > 0.5).astype(int).reshape(-1, 8), x=x
    ).to_csv("a.csv")
    settings = ["model.monotone.x=decreasing", "train.epochs=1", "model.members=1"]
    results = ltr("compare", "--data=a.csv", "--folds=2", "--baseline=lightgbm", "--json", set=settings).json
    assert all(each["metrics"]["ndcg@10"] < 0.75 for each in results["results"])
