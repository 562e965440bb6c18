import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ltr import evaluate
from tests.examples import TEST


def write_log(lists, **noise):
    """A column of scores for each level of noise. `unfair` is perfect, but backwards in a small segment."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"qid": np.arange(lists).repeat(6), "label": np.tile([0, 0, 0, 1, 1, 2], lists)})
    rows["market"] = np.select([rows.qid < 3, rows.qid < 30], ["tiny", "small"], "large")
    rows["unfair"] = rows.label * np.where(rows.market == "small", -1, 1)
    for name, level in noise.items():
        rows[name] = rows.label + level * random.normal(size=len(rows))
    rows.to_csv("a.csv", index=False)
    return rows


def gate(ltr, old, new, margin, *more, code):
    return ltr(
        "compare",
        "--data=a.csv",
        "--score-column",
        old,
        "--score-column",
        new,
        "--gate",
        margin,
        *more,
        code=code,
    )


def test_it_passes_just_when_the_paired_interval_clears_the_margin(ltr):
    rows = write_log(200, old=1.0, new=1.0)
    old, new = (
        [evaluate(each.label, each[name], qid=each.qid)["ndcg@10"] for _, each in rows.groupby("qid")]
        for name in ("old", "new")
    )
    low = stats.ttest_rel(new, old).confidence_interval().low
    assert "Gate passed" in gate(ltr, "old", "new", -low + 1e-6, code=0).out
    assert "too few queries" in gate(ltr, "old", "new", -low - 1e-6, code=3).out


def test_a_worse_ranker_fails_and_agreement_on_a_few_queries_is_not_enough(ltr):
    write_log(200, old=0.5, new=2.0)
    assert (
        gate(ltr, "old", "new", 0.005, "--json", code=3).json["gate"]["candidates"][0]["verdict"] == "failed"
    )
    write_log(5, old=0.0, new=0.0)
    assert "too few queries" in gate(ltr, "old", "new", 0.005, code=3).out


def test_a_harmed_segment_stops_a_release_and_a_tiny_one_does_not(ltr):
    write_log(600, old=1.5, new=0.5)
    gate(ltr, "old", "unfair", 0.005, code=0)
    assert "Gate failed: in 'small'" in gate(ltr, "old", "unfair", 0.005, "--by=market", code=3).out
    segments = gate(ltr, "old", "new", 0.005, "--by=market", "--json", code=0).json["gate"]["candidates"][0][
        "segments"
    ]
    assert segments["tiny"]["verdict"] == "too few queries" and segments["large"]["queries"] == 570


@pytest.mark.parametrize(("order", "code"), [(1, 0), (-1, 3)])
def test_the_first_named_is_the_one_to_match(ltr, run, order, code):
    np.savetxt("random.txt", np.random.default_rng(0).random(len(TEST.read_text().splitlines())))
    ltr(
        "compare", "--data", TEST, "--gate=0.01", *["--scores=random.txt", f"--run={run}"][::order], code=code
    )


def test_a_gate_needs_two_rankers(ltr, run):
    assert "Name both" in ltr("compare", "--data", TEST, "--gate=0.01", "--run", run, code=2).err
