from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ltr import Ranker
from ltr.models import shapley
from ltr.report.responses import responses
from tests.examples import ROOT, numbers_in, read
from tests.probes import fit, lists_of, predict

X = np.random.default_rng(0).normal(size=(2400, 4))
MERIT = X[:, 0] * (1 + X[:, 1]) + np.abs(X[:, 2])
ROWS = lists_of(np.digitize(MERIT, [1, 2]).reshape(-1, 8), x=X[:, 0], y=X[:, 1], z=X[:, 2], noise=X[:, 3])
COLUMNS = ["x", "y", "z", "noise"]


@pytest.fixture(scope="module")
def ranker():
    """Under the standard transform, the list's average document is the mean of its raw values."""
    model = {"transform": "standard", "members": 2, "noise": 0.1, "frequencies": [1]}
    return fit(ROWS, model=model, train={"epochs": 10, "lr": 0.01})


def by_definition(ranker, docs, baseline):
    values = pd.DataFrame(0.0, docs.index, COLUMNS)
    for order in permutations(COLUMNS):
        changed = docs.assign(**baseline)
        for name in order:
            before, changed[name] = predict(ranker, changed), docs[name]
            values[name] += (predict(ranker, changed) - before) / 24
    return values


def test_a_small_model_gets_the_exact_shapley_values(ranker):
    explained, docs = ranker.explain(ROWS[8:24], qid="qid"), ROWS[16:24]
    assert list(explained) == ["score", "base", *COLUMNS]
    np.testing.assert_allclose(
        explained.loc[docs.index, COLUMNS], by_definition(ranker, docs, docs[COLUMNS].mean()), atol=1e-4
    )


def test_sampled_orders_come_close_and_noise_gets_next_to_nothing(ranker, monkeypatch):
    exact = ranker.explain(ROWS, qid="qid")[COLUMNS]
    monkeypatch.setattr(shapley, "MAX_EXACT_COLUMNS", 0)
    sampled = ranker.explain(ROWS, qid="qid")[COLUMNS]
    assert 0 < (sampled - exact).abs().to_numpy().mean() < 0.02 * exact.abs().to_numpy().mean()
    assert sampled.noise.abs().mean() < 0.05 * sampled.x.abs().mean()


@pytest.mark.parametrize("backbone", ["mlp", "attention"])
def test_every_kind_adds_up_under_the_users_names(ltr, backbone):
    rows = pd.read_csv(ROOT / "data/products.csv")[:400].sample(frac=1, random_state=0)
    rows.assign(**{"=a": 1.0, "base": X[:400, 0], "c": X[:400, 1]}).to_csv("a.csv", index=False)
    ltr(
        "train",
        "--data=a.csv",
        "--out=run",
        set=["train.epochs=2", "model.members=1", f"model.type={backbone}"],
    )
    ltr("predict", "--checkpoint=run", "--data=a.csv", "--out=scores.txt")
    ltr("explain", "--checkpoint=run", "--data=a.csv", "--out=why.csv")
    table = pd.read_csv("why.csv")
    inputs = [
        "query_contribution",
        "user_id",
        "product_id",
        "title",
        "tags",
        "listed",
        "'=a",
        "base_contribution",
        "c",
    ]
    assert list(table) == ["query", "doc", "score", "base", *inputs] and list(table.doc) == list(
        rows.product_id
    )
    np.testing.assert_allclose(table.score, numbers_in("scores.txt"), atol=1e-6)
    np.testing.assert_allclose(table.base + table[inputs].sum(axis=1), table.score, atol=1e-5)
    assert not table["'=a"].any() and table.title.any()

    one = ltr("explain", "--checkpoint=run", "--data=a.csv", "--query=q1", "--json").json["documents"][0]
    row = table[table["query"] == "q1"].set_index("doc").loc[one["doc"]]
    assert one["contributions"]["title"] == pytest.approx(row.title, abs=1e-5) and one["rank"] == 1


def test_two_documents_side_by_side(ltr, ranker):
    ranker.save("model.safetensors")
    ROWS[:16].assign(doc_id=list("abcdefgh") * 2).to_csv("a.csv", index=False)
    command = ["explain", "--checkpoint=model.safetensors", "--data=a.csv"]
    explained = ranker.explain(ROWS[8:16], qid="qid").set_axis(list("abcdefgh"))
    low, high = explained.score.idxmin(), explained.score.idxmax()
    lines = ltr(*command, "--query=1", "--doc", low, "--doc", high).out.splitlines()
    docs = ROWS[8:16].set_axis(explained.index)
    changes = by_definition(ranker, docs, docs.loc[low, COLUMNS]).loc[high]
    assert lines[0] == f"Why {high!r} is above {low!r}:"
    assert lines[2].split()[::3] == [name := changes.abs().idxmax(), f"{changes[name]:+.3f}"]
    assert "no query '9'" in ltr(*command, "--query=9", code=2).err
    assert "no document 'x'" in ltr(*command, "--query=1", "--doc=x", code=2).err
    assert "either --out" in ltr(*command, code=2).err


def test_the_report_has_response_curves_reasons_and_text(ltr):
    rows = pd.read_csv(ROOT / "data/products.csv")[:400]
    rows.assign(price=X[:400, 0], title=rows.title + " <b>").to_csv("a.csv", index=False)
    ltr(
        "train",
        "--data=a.csv",
        "--out=run",
        set=["train.epochs=2", "model.members=1", "model.monotone.price=-1"],
    )
    ltr("report", "--run=run", "--out=report.html")
    curves, worst = Path("report.html").read_text().partition("Response curves")[2].split("Worst validation")
    assert "<b>price</b>" in curves and "&lt;b&gt;<small>" in worst and "title +" in worst
    assert any(f'"asked">{query}<' in worst for query in rows["query"])
    model = Ranker.load("run").scorer_
    median = responses(model, read("a.csv"), ["price"])["price"].changes[1]
    assert median[0] > median[-1]


@pytest.mark.parametrize("model", [{"relative": True}, {"type": "attention"}], ids=["relative", "attention"])
def test_chosen_rows_get_what_the_whole_list_gives_them(model):
    ranker, rows = fit(ROWS, model=model, train={"epochs": 1}), np.array([5, 0, 3])
    one_list = ranker._lists(ROWS[:8], "qid", needs_lists=True)
    whole, chosen = (shapley.explain(ranker.scorer_, one_list, only=each).by_name() for each in (None, rows))
    for name, values in chosen.items():
        np.testing.assert_allclose(values, whole[name][rows], atol=1e-6)
