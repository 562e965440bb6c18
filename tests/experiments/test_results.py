from pathlib import Path

import pandas as pd
import pytest

from tests.examples import QUICK, TEST, TRAIN, write


def test_the_folder_has_tables_that_agree_and_a_report(ltr):
    configs = ["--config", write("a_b&c.yaml", "loss: mse"), "--config", write("=<b>|.yaml", "loss: listmle")]
    command = ["compare", *configs, "--data", TRAIN, "--folds=2", "--seeds=2", "--out=out"]
    first, second = ltr(*command, "--json", set=QUICK).json["results"]
    overall, folds, queries = (
        pd.read_csv(f"out/{name}.csv") for name in ("results", "per-fold", "per-query")
    )
    assert list(overall.ranker.unique()) == ["a_b&c", "'=<b>|"] and len(folds) == 8
    assert overall["difference"][3] == pytest.approx(second["difference"]["ndcg@10"]["mean"])
    own = queries[queries.ranker == "a_b&c"]
    assert own["query"].is_unique and own["ndcg@10"].mean() == pytest.approx(first["metrics"]["ndcg@10"])
    counts = own.groupby("fold")["ndcg@10"].count()
    by_seed = (
        folds[folds.ranker == "a_b&c"].pivot(index="seed", columns="fold", values="ndcg@10")
        @ counts
        / counts.sum()
    )
    assert by_seed.std() == pytest.approx(first["seed_sd"]["ndcg@10"]) and by_seed.std() > 0
    assert f"{by_seed.std():.4f}" in ltr(*command, "--resume", set=QUICK).out

    mean, markdown, latex = (
        f"{first['metrics']['ndcg@10']:.4f}",
        *(Path(f"out/results.{end}").read_text() for end in ("md", "tex")),
    )
    assert r"| a\_b\&c |" in markdown and r"| =\<b\>\| |" in markdown and mean in markdown
    assert r"a\_b\&c & " in latex and rf"{mean} $\pm$" in latex and latex.isascii()
    ltr("report", "--run=out", "--out=report.html")
    page = Path("report.html").read_text()
    assert mean in page and "=&lt;b&gt;|" in page and page.count("<svg") == 3


def test_finished_runs_leave_their_results_too(ltr, run):
    ltr("compare", "--run", run, "--run", run, "--data", TEST, "--out=out")
    assert pd.read_csv("out/results.csv")["difference"].max() == 0
    ltr("report", "--run=out", "--out=report.html")
    assert "another --out" in ltr("compare", "--run", run, "--data", TEST, "--out=out", code=2).err
