from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ltr.report.importance import permutation_importance
from tests.examples import QUICK, SHOP, TEST, TRAIN, VALID, read, write
from tests.probes import LINEAR, SMALL, fit, full_disk_after_one_epoch


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.links, self.phrases = [], "", [], set()
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data
        self.phrases.add(data)


def report(ltr, *runs):
    ltr("report", *(f"--run={run}" for run in runs), "--out=report.html")
    return Page("report.html")


def test_a_healthy_run_raises_nothing_and_ranks_its_features(ltr):
    result = ltr("train", "--data", TRAIN, "--valid", VALID, "--test", TEST, "--out=run", "--json").json
    page = report(ltr, "run")
    assert "Nothing looks wrong" in page.text and f"{result['test']['metrics']['ndcg@10']:.4f} ±" in page.text
    assert page.tags.count("svg") == 16 and "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    importance = pd.read_csv("report.importance.csv", index_col="feature")
    assert (
        importance.index[0] == 1 and importance.importance[[6, 7, 8]].abs().max() < importance.importance[2]
    )


@pytest.mark.parametrize(
    ("settings", "finding"),
    [
        (
            ["model.hidden=[256,256]", "model.noise=0", "train.epochs=25", "train.patience=null"],
            "Overfitting",
        ),
        (["train.lr=0.0003", "train.epochs=4", "train.schedule=constant"], "Still improving"),
        (["data.ignore=[1,2,3,4,5,6,7,8]"], "Collapse"),
        (["train.lr=300", "train.clip_norm=null"], "Exploding gradients"),
    ],
)
def test_a_run_made_to_have_a_fault(ltr, settings, finding):
    ltr("train", "--data", TRAIN, "--valid", VALID, "--out=run", set=[*QUICK, *settings])
    assert finding in report(ltr, "run").phrases


def test_a_leak_and_too_few_queries(ltr):
    pd.read_csv(SHOP)[:800].eval("revenue = 2 * grade").to_csv("a.csv")
    ltr("train", "--data=a.csv", "--out=run", set=[*QUICK, "data.allow_leaks=revenue"])
    assert {"A leaked feature", "Too few queries to tell"} <= report(ltr, "run").phrases


def test_users_text_stays_text(ltr):
    evil = "<script>$x^$</script>"
    shop = pd.read_csv(SHOP).rename(columns={"price": evil, "match": "=1+1"})
    shop.assign(query_id="<img src=x>" + shop.query_id, item_id="</td><script>").to_csv("a.csv")
    ltr("train", "--data=a.csv", "--out=<b>", set=[*QUICK, "data.position=position"])
    page = report(ltr, "<b>")
    assert not {"script", "img"} & set(page.tags)
    assert all(text in page.text for text in (evil, "<img src=x>q", "</td><script>", "Position bias"))
    assert "'=1+1," in Path("report.importance.csv").read_text()


def test_runs_overlay_with_their_differences(ltr, run):
    ltr("train", "--config", run / "config.yaml", "--out=slow", set=["train.lr=1e-06"])
    text = report(ltr, run, "slow").text
    assert all(part in text for part in ("Paired differences", "worse", "train.lr0.021e-06"))


def test_an_unfinished_run_whose_data_has_moved(ltr):
    data = write("a.txt", TRAIN.read_text())
    with full_disk_after_one_epoch("run"):
        ltr("train", "--data", data, "--out=run", set=QUICK, code=1)
    data.unlink()
    page = report(ltr, "run")
    assert "unfinished" in page.text and "a.txt has moved" in page.text and "svg" in page.tags


def test_a_run_that_failed_at_once(ltr):
    ltr("train", "--data", TRAIN, "--out=run", set=[*QUICK, "train.lr=1e30"], code=1)
    text = report(ltr, "run").text
    assert "The run failed" in text and "Exploding gradients" in text


def test_a_column_that_describes_lists_is_shuffled_among_them():
    """The flag shifts all of a list's scores alike, so only lists that cannot occur would miss it."""
    rows = SMALL.assign(flag=np.arange(32).repeat(8) % 2)
    model = fit(rows, model=LINEAR, train={"epochs": 5}).scorer_
    model.head.weight.data[0, -1] = 100
    rows.to_csv("a.csv", index=False)
    drops = permutation_importance(model, read("a.csv")).drops
    assert drops["flag"].mean == pytest.approx(0, abs=1e-6) and drops["match"].mean > 0.02


def test_among_many_features_only_those_that_move_the_scores_are_shuffled(ltr, run, monkeypatch):
    monkeypatch.setattr("ltr.report.importance.MAX_SHUFFLED", 3)
    ltr("report", "--run", run, "--out=report.html")
    importance = pd.read_csv("report.importance.csv", index_col="feature").importance
    assert importance.index[0] == 1 and importance.count() == 3 and importance[[6, 7, 8]].isna().all()
    assert "were not shuffled" in Path("report.html").read_text()
