"""The parts that docs/architecture.md adds work in every command, from one file and one line each."""

import re
import sys
from types import ModuleType

import pandas as pd
import pytest

from ltr import registry
from tests.examples import ROOT, SHOP

PART = re.compile(r'```python\n# \S+, with (\w+)\["(\w+)"\] = "(\S+)"\n(.*?)```', re.DOTALL)


@pytest.fixture
def added_parts(monkeypatch):
    parts = PART.findall((ROOT / "docs/architecture.md").read_text())
    assert [part[0] for part in parts] == ["KINDS", "BACKBONES", "LOSSES", "METRICS"]
    for table, name, path, code in parts:
        module = ModuleType(path.partition(":")[0])
        monkeypatch.setitem(sys.modules, module.__name__, module)
        monkeypatch.setitem(getattr(registry, table), name, path)
        exec(code, vars(module))


def test_a_new_kind_backbone_loss_and_metric(ltr, added_parts):
    shop = pd.read_csv(SHOP)
    share = (100 * shop.match.rank(pct=True)).map("{:.1f}%".format)
    shop[["query_id", "grade", "brand"]].assign(share=share).to_csv("a.csv", index=False)
    settings = ["model.type=centered", "loss={name: absolute, margin: 0.1}", "metrics=[rbp, ndcg@10]"]
    trained = ltr("train", "--data=a.csv", "--out=run", "--json", set=[*settings, "train.epochs=3"])
    assert "Percent: 'share'" in trained.err and trained.json["valid"]["metrics"]["ndcg@10"] > 0.85

    assert 0 < ltr("eval", "--checkpoint=run", "--data=a.csv", "--json").json["metrics"]["rbp"] < 1
    ltr("report", "--run=run", "--out=report.html")
    assert pd.read_csv("report.importance.csv").feature[0] == "share"
    ltr("export", "--checkpoint=run", "--out=model.onnx")
    quick = ["train.epochs=1", "data.percent=share"]
    compared = ltr("compare", "--data=a.csv", "--folds=2", "--baseline=lightgbm", "--json", set=quick)
    assert compared.json["results"][1]["metrics"]["ndcg@10"] > 0.85
