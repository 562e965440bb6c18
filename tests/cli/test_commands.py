"""train, eval, predict, sample and inspect, as users call them."""

import json
from pathlib import Path

import ir_measures
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

from ltr import __version__
from tests.examples import QUICK, SHOP, TEST, TRAIN, VALID, log_of, numbers_in, read, write

FROZEN = ["loss=listnet", "train={lr: 1e-9, epochs: 1}", "data.valid_fraction=0"]


def test_data_alone_trains_a_good_model(ltr):
    outcome = ltr("train", "--data", TRAIN, "--json")
    assert outcome.json["valid"]["metrics"]["ndcg@10"] > 0.85 and outcome.json["test"] is None
    assert (
        Path(outcome.json["checkpoint"]).parent == Path(outcome.json["run"]) == next(Path("runs").iterdir())
    )
    assert "only one label value" in outcome.err


def test_version_and_completion(ltr):
    assert ltr("--version").out == f"ltr {__version__}\n"
    assert "--install-completion" in ltr("--help").out


@pytest.mark.parametrize("form", ["txt", "trec"])
def test_predict_then_eval_equals_eval_equals_the_log(ltr, run, form):
    ltr("predict", "--checkpoint", run, "--data", VALID, "--out", f"scores.{form}")
    direct = ltr("eval", "--checkpoint", run / "model.safetensors", "--data", VALID, "--json").json
    assert ltr("eval", "--scores", f"scores.{form}", "--data", VALID, "--json").json == direct
    assert direct["metrics"].items() <= max(log_of(run), key=lambda record: record["ndcg@10"]).items()
    assert direct["queries"] + direct["skipped"] == 60 and direct["convention"]["name"] == "default"


def test_constant_scores_earn_nothing_from_a_sorted_file(ltr):
    lines = sorted(TEST.read_text().splitlines(keepends=True))
    write("scores.txt", "0\n" * len(lines))
    rising, falling = (
        ltr("eval", "--scores=scores.txt", "--data", write("a.txt", "".join(each)), "--json").json["metrics"]
        for each in (lines, lines[::-1])
    )
    assert falling == pytest.approx(rising) and falling["ndcg@10"] < 0.6


@pytest.mark.parametrize(("form", "reader"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_tables_of_scores_keep_the_inputs_order(ltr, run, form, reader):
    lines = np.random.default_rng(0).permutation(TEST.read_text().splitlines(keepends=True))
    for out in ("scores.txt", f"scores.{form}"):
        ltr("predict", "--checkpoint", run, "--data", write("a.txt", "".join(lines)), "--out", out)
    table = reader(f"scores.{form}")
    assert list(table) == ["query", "doc", "score", "rank"]
    assert table.doc.tolist() == [line.split()[-1] for line in lines]
    assert (table.score.astype("f4") == numbers_in("scores.txt").astype("f4")).all()
    assert (table["rank"] == table.groupby("query").score.rank(ascending=False)).all()


def test_a_trec_run_and_qrels_give_ir_measures_numbers(ltr, run):
    rows = [line.split() for line in TEST.read_text().splitlines()]
    judged = [f"{row[1][4:]} 0 {row[-1]} {row[0]}\n" for row in rows[::2]]
    write("qrels", "".join(judged) + "221 0 never-retrieved 3\n")
    ltr("predict", "--checkpoint", run, "--data", TEST, "--out", "run.trec")
    names = {"ndcg@10": ir_measures.nDCG @ 10, "map": ir_measures.AP, "recall@5": ir_measures.R @ 5}
    theirs = ir_measures.calc_aggregate(
        names.values(), ir_measures.read_trec_qrels("qrels"), ir_measures.read_trec_run("run.trec")
    )
    options = "--qrels=qrels", "--convention=trec", "--json", *(f"--metric={name}" for name in names)
    ours = ltr("eval", "--checkpoint", run, "--data", TEST, *options).json["metrics"]
    assert ours == pytest.approx({name: theirs[measure] for name, measure in names.items()})


def test_a_score_column_by_segment_and_by_query(ltr):
    arguments = "eval", "--score-column=old_score", "--json"
    whole = ltr(*arguments, "--data", SHOP, "--by=country", "--per-query=each.csv").json
    french = write("fr.csv", pd.read_csv(SHOP).query("country == 'fr'").to_csv())
    assert whole["by"]["fr"] == ltr(*arguments, "--data", french).json
    assert pd.read_csv("each.csv")["ndcg@10"].mean() == pytest.approx(whole["metrics"]["ndcg@10"])
    assert "varies within query" in ltr(*arguments, "--data", SHOP, "--by=brand", code=2).err


def test_a_model_remembers_columns_and_no_dialect(ltr):
    shop = pd.read_csv(SHOP).rename(columns={"query_id": "race", "match": 'the "match"'})
    shop = shop.assign(query_weight=2, item_id=["=1+1", "<b>", *shop.item_id[2:]])
    shop.to_csv("commas.csv", index=False)
    ltr(
        "train",
        "--data",
        "commas.csv",
        "--out",
        "run",
        set=[*QUICK, "data.query=race", "data.position=position"],
    )
    bare = shop.drop(columns=["grade", "click", "position", "query_weight"]).iloc[:, ::-1]
    bare.to_csv("semicolons.csv", sep=";", decimal=",", index=False)
    bare.to_parquet("a.parquet")
    for name in ("commas.csv", "semicolons.csv", "a.parquet"):
        ltr("predict", "--checkpoint", "run", "--data", name, "--out", f"{name}.csv")
        assert Path(f"{name}.csv").read_text() == Path("commas.csv.csv").read_text()
    assert pd.read_csv("a.parquet.csv").doc[:2].tolist() == ["'=1+1", "<b>"]
    assert "needs labels" in ltr("eval", "--checkpoint", "run", "--data", "a.parquet", code=2).err


def test_huge_and_single_lists_with_extreme_values_are_covered(ltr, run):
    rows = [f"{row % 3} qid:big 1:{row}\n" for row in range(100_000)]
    data = write("a.txt", "".join(rows) + "1 qid:alone 1:inf 2:NULL 3:-1e308\n")
    ltr("predict", "--checkpoint", run, "--data", data, "--out", "scores.txt")
    assert np.isfinite(numbers_in("scores.txt")).sum() == 100_001
    assert ltr("eval", "--checkpoint", run, "--data", data, "--json").json["queries"] == 2


def test_nothing_is_overwritten_unasked(ltr, run):
    data, old = write("a.txt", TEST.read_text()), write("old.txt", "mine")
    predict = "predict", "--checkpoint", run, "--data", data, "--out"
    assert "--overwrite" in ltr(*predict, old, code=2).err and old.read_text() == "mine"
    assert "is an input" in ltr(*predict, data, "--overwrite", code=2).err
    ltr(*predict, old, "--overwrite")
    assert len(numbers_in(old)) == len(read(data).rows)


def test_a_sample_keeps_its_text_and_training_applies_its_probabilities(ltr):
    tally = ltr("sample", "--data", TRAIN, "--out", "few.txt", "--negatives-per-positive=1", "--json").json
    lines = Path("few.txt").read_text().splitlines()
    assert {line.partition(" ltr_keep=")[0] for line in lines} < set(TRAIN.read_text().splitlines())
    assert tally["rows"]["kept"] == len(lines) == load_svmlight_file("few.txt", query_id=True)[0].shape[0]
    assert tally["relevant"]["dropped"] == tally["lists"]["dropped"] == 0 < tally["other"]["dropped"]
    ltr("sample", "--data", "few.txt", "--out", "fewer.txt", "--max-docs=8")
    whole = read(TRAIN)
    for name in ("few.txt", "fewer.txt"):
        # With a rate of nearly 0 the scores stay equal, and ListNet's loss is the log of a list's length.
        ltr("train", "--data", name, "--out", f"run-{name}", set=FROZEN)
        loss = log_of(f"run-{name}")[0]["loss"]
        assert loss == pytest.approx(np.log(whole.lengths[whole.has_distinct_labels]).mean(), rel=0.01)


def test_a_sample_of_lightgbms_form_stays_in_it(ltr):
    data = write("a.txt", "".join(f"{int(row % 10 == 0)} 1:{row}\n" for row in range(20)))
    write("a.txt.query", "10\n10\n")
    ltr("sample", "--data", data, "--out", "few.txt", "--negatives-per-positive=3")
    assert lightgbm.Dataset("few.txt", params={"verbose": -1}).construct().get_group().tolist() == [4, 4]
    assert read("few.txt").table.keep.tolist() == pytest.approx([1, *[1 / 3] * 3] * 2)


@pytest.mark.parametrize("form", ["csv", "tsv", "parquet", "jsonl"])
def test_a_sample_of_a_table(ltr, form):
    ltr("sample", "--data", SHOP, "--out", f"few.{form}", "--max-docs=4")
    few, whole = read(f"few.{form}"), read(SHOP)
    rows = np.isin(whole.table.doc_ids(whole.rows), few.table.doc_ids(few.rows))
    np.testing.assert_array_equal(few.table.features, whole.table.features[rows])
    assert (few.lengths == 4).all() and few.table.keep.min() < 1 and few.table.schema == whole.table.schema


def test_inspect_finds_what_was_planted(ltr):
    shop = pd.read_csv(SHOP)
    shop = shop.assign(one=1, cost=shop.price, rare=shop.price.where(shop.index % 9 == 0), minus=-shop.grade)
    shop.to_csv("a.csv", index=False)
    shop[:16].to_csv("b.csv", index=False)
    facts = ltr("inspect", "--data=a.csv", "--test=b.csv", "--json").json
    assert (facts["lists"], facts["rows"], facts["lengths"]["max"]) == (400, 3200, 8)
    assert facts["labels"] == json.loads(shop.grade.value_counts().to_json())
    assert facts["lists_that_teach_nothing"] == (shop.groupby("query_id").grade.nunique() == 1).sum()
    assert (facts["constant_features"], facts["duplicate_features"]) == (["one"], [["price", "cost"]])
    assert list(facts["mostly_missing_features"]) == ["rare"] and facts["leaks"][0]["feature"] == "minus"
    assert facts["best_features"][0] == {"name": "minus", "higher_is_better": False, "result": 1}
    assert facts["overlap"] == {"test": {"queries": 2, "identical_rows": 16, "rows": 16}}
    assert max(map(len, ltr("inspect", "--data=a.csv", "--test=b.csv").out.splitlines())) <= 80
