"""What a column, a label or a query id is taken for: right, or asked about."""

import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ltr import InputError, Ranker
from ltr.config import load_config
from ltr.experiments.folds import read_folds
from ltr.io.read import read_splits
from tests.examples import numbers_in, read, write

TINY = ["model.hidden=[4]", "train.epochs=1"]
QUICK = {"model": {"hidden": [4]}, "train": {"epochs": 1}}
ROWS = np.arange(400)


def table(seed=0, label="label", **columns):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, len(ROWS))).round(4)
    frame = pd.DataFrame({"qid": ROWS // 8 + 1, label: (a + noise > 0.8).astype(int), "a": a, "b": b})
    return frame.assign(**columns)


def saved(frame, name="a.csv"):
    return write(name, frame.to_csv(index=False))


def splits(frame, *settings):
    return read_splits(load_config(None, [f"data.train={saved(frame)}", *settings]))


def refusal(frame, *settings):
    with pytest.raises(InputError) as error:
        splits(frame, *settings)
    return str(error.value)


def first_answers(message):
    return [shlex.split(answer)[0] for answer in re.findall(r"Pass --set ('[^']+'|\S+)", message)]


def test_all_questions_come_at_once_and_their_answers_can_be_pasted():
    frame = table(
        label="click", rank=ROWS % 8, user_id=ROWS // 40, booking_bool=lambda t: t.click * (t.b > 0)
    )
    frame = frame.rename(columns={"qid": "search_uuid"}).assign(**{"dwell, s": frame.click * (ROWS + 1)})
    train = splits(frame, *first_answers(refusal(frame))).train
    assert train.table.schema.names() == ["a", "b"] and set(train.lengths) == {8}
    assert train.feedback.positions.max() == 7


@pytest.mark.parametrize(
    ("frame", "answer"),
    [
        (table(label="clicked", y=ROWS), "data.label=clicked"),
        (table(label="booked", target=ROWS), "data.label=booked"),
        (table(group=ROWS % 3).rename(columns={"qid": "user_id"}), "data.query=user_id"),
        (table(user_id=ROWS // 40).rename(columns={"qid": "race_id"}), "data.query=race_id"),
        (table(label="click", pos=ROWS % 8), "data.position=pos"),
        (table(position=ROWS % 8), "data.position=null"),
        (table(doc_id=ROWS % 8, qid=ROWS // 48), "data.query=NAME"),
        (table().assign(label=ROWS % 8 + 1).drop(index=3), "data.lower_is_better=true"),
        (table().assign(label=ROWS % 8), "data.lower_is_better=false"),
        (table(score=lambda t: t.label + ROWS / 500), "data.ignore=[score]"),
        (table(dwell=lambda t: np.where(t.label, ROWS, -1)), "data.allow_leaks=[dwell]"),
        (table(relevance_score=lambda t: t.b / 3 - t.label), "data.ignore=[relevance_score]"),
    ],
    ids=range(12),
)
def test_a_doubt_is_a_question(frame, answer):
    assert answer in refusal(frame)
    if "NAME" not in answer:
        splits(frame, answer)


def test_what_the_data_settles_is_not_asked():
    grades = np.random.default_rng(0).integers(1, 6, len(ROWS))
    frame = table(weight=ROWS // 8, position=ROWS % 8, rank=ROWS % 8, y=ROWS, user_id=1).assign(label=grades)
    train = splits(frame).train
    assert train.table.schema.names() == ["a", "b", "weight", "rank", "y"]
    assert train.table.weights is None and train.feedback.name == "grades"


@pytest.mark.parametrize("id_", ["NULL", "\\N", "1.23457E+15"])
def test_an_id_that_stands_for_many_queries(id_):
    assert f"row 101: the query id '{id_}'" in refusal(table(qid=np.where(ROWS < 100, ROWS // 8, id_)))


def test_files_that_number_their_own_queries():
    paths = [saved(table(seed), f"parts/{seed}.csv") for seed in range(2)]
    with pytest.raises(InputError, match=r"data\.shared_ids=separate"):
        read(*paths)
    assert set(read(*paths, shared_ids="separate").lengths) == {8}
    assert set(read(*paths, shared_ids="merge").lengths) == set(read("parts").lengths) == {16}
    assert set(splits(table(2), f"data.valid={paths[0]}").whole().lengths) == {8}
    fold = next(read_folds(load_config(None, [f"data.train={paths[0]}", f"data.test={paths[1]}"]), 2))
    assert sum(map(len, fold.named().values())) == 100


def test_lists_on_both_sides_are_refused():
    saved(table()[:80][::-1], "same.csv")
    assert "the same lists are in both train and test" in refusal(table(), "data.test=same.csv")
    assert len(splits(table(), "data.test=same.csv", "data.allow_overlap=true").test) == 10
    with pytest.raises(InputError, match="the same lists"):
        next(read_folds(load_config(None, ["data.train=a.csv", "data.test=same.csv"]), 2))
    frame = table(qid=ROWS // 8 + 700)
    saved(frame[1::2], "half.csv")
    assert "50 query ids are in both train and valid" in refusal(frame[::2], "data.valid=half.csv")


def test_times_that_vary_within_lists():
    assert "later than the first validation row" in refusal(
        table(t=ROWS % 8 * 99 + ROWS), "data.split_time=t"
    )
    assert len(splits(table(t=ROWS), "data.split_time=t").valid) == pytest.approx(10, abs=2)


def test_position_is_found_recorded_and_inherited(ltr):
    frame = table(label="click", position=ROWS % 8, day=ROWS // 40, old=ROWS, note=[f"n{at}" for at in ROWS])
    path = saved(frame)
    ltr("train", "--data", path, "--out=one", set=[*TINY, "data.split_time=day", "data.ignore=old"])
    init = ["train.init=one", "train.epochs=1"]
    ltr("train", "--data", path, "--out=two", set=init)
    for run in ("one", "two"):
        data = load_config(Path(run, "config.yaml")).data
        assert (data.position, data.split_time, data.ignore) == ("position", "day", ["old"])
    assert ltr("eval", "--checkpoint=one", "--data", path, "--json").json["convention"]["ndcg_corrected"]
    ranker = Ranker(train={"init": "one", "epochs": 1})
    assert ranker.fit(frame, "click", qid="qid").scorer_.position_bias
    assert splits(frame, "data.position=null").train.feedback.name == "grades"

    wider = saved(frame.assign(new=ROWS), "b.csv")
    assert "no feature 'new'" in ltr("train", "--data", wider, set=init, code=2).err
    for setting in ("data.features=[a]", "data.ignore=[old,b]", "data.categorical=[b]"):
        assert "would change 'b'" in ltr("train", "--data", path, set=[*init, setting], code=2).err


def test_ids_are_written_and_swapped_columns_resume(ltr):
    frame = table(item_id=[f"i{at % 20}" for at in ROWS])
    settings = [*TINY, "data.categorical=item_id", "sampling.max_docs=4"]
    assert "sampled to 4 rows" in ltr("train", "--data", saved(frame), "--out=run", set=settings).err
    ltr("predict", "--checkpoint=run", "--data=a.csv", "--out=scores.csv")
    assert pd.read_csv("scores.csv").iloc[:, 1].tolist() == frame.item_id.tolist()
    ltr("predict", "--checkpoint=run", "--data=a.csv", "--out=before.txt")
    saved(frame.iloc[:, ::-1])
    ltr("train", "--out=run", "--resume")
    ltr("predict", "--checkpoint=run", "--data=a.csv", "--out=after.txt")
    np.testing.assert_array_equal(numbers_in("before.txt"), numbers_in("after.txt"))


def test_with_y_as_values_names_give_no_roles():
    names = ["y", "grade", "target", "position", "query_weight", "category_id"]
    frame = table(**dict.fromkeys(names, ROWS % 7), day="2 Jan 2024")
    with pytest.warns(UserWarning, match=r"'day' \(dates not in ISO form\)"):
        ranker = Ranker(**QUICK).fit(frame, frame.label, qid=frame.qid)
    assert ranker.feature_names_in_.tolist() == ["a", "b", *names]
    with pytest.raises(InputError, match="an id for each row as qid"):
        ranker.fit(frame, frame.label, group=frame.qid)


def test_categories_lazy_frames_and_sparse_columns():
    frame, sizes = table(), ["S", "M"] * 200
    pandas = frame.assign(c=pd.Categorical(ROWS % 3), d=pd.cut(ROWS, 2), b=pd.arrays.SparseArray(frame.b))
    polars = pl.from_pandas(frame).with_columns(
        c=pl.Series(sizes, dtype=pl.Categorical), d=pl.Series(sizes, dtype=pl.Enum(["S", "M"]))
    )
    for X in (pandas, polars.lazy()):
        ranker = Ranker(**QUICK).fit(X, "label", qid="qid")
        assert ranker.scorer_.spec.schema.by_kind() == {"numeric": ["a", "b"], "categorical": ["c", "d"]}
        assert len(ranker.predict(X)) == 400


def test_a_model_of_lists_finds_the_query_column():
    frame = table().rename(columns={"qid": "race"})
    ranker = Ranker(**QUICK).set_params(model__relative=True)
    ranker.fit(frame[["a", "b"]], frame.label, qid=frame.race)
    np.testing.assert_array_equal(ranker.predict(frame), ranker.predict(frame, qid=frame.race))
    with pytest.raises(InputError, match="Pass qid"):
        ranker.predict(frame[["a", "b"]])


def test_named_letor_features_are_matched_in_a_frame_and_saved_as_onnx(ltr, monkeypatch):
    frame = table()
    lines = [f"{row.label} qid:{row.qid} 1:{row.a} 2:{row.b}\n" for row in frame.itertuples()]
    ltr("train", "--data", write("a.txt", "".join(["# 1:a 2:b\n", *lines])), "--out=run", set=TINY)
    ranker, matrix = Ranker.load("run"), frame[["a", "b"]].to_numpy(np.float32)
    np.testing.assert_array_equal(ranker.predict(frame[["b", "a"]]), ranker.predict(matrix))
    # A real export takes seconds, and has its own tests.
    exporter = SimpleNamespace(export=lambda model, path, integer_ids: path.write_text("ONNX"))
    monkeypatch.setitem(sys.modules, "ltr.export", exporter)
    ranker.save("m.onnx")
    assert Path("m.onnx").read_bytes() == b"ONNX"


def test_score_on_preferences():
    frame = table(doc_id=ROWS).drop(columns="label")
    saved(pd.DataFrame({"qid": frame.qid[::8], "winner": ROWS[::8], "loser": ROWS[1::8]}), "pairs.csv")
    ranker = Ranker(**QUICK, data={"preferences": "pairs.csv", "doc": "doc_id"}).fit(frame, qid="qid")
    scores = ranker.predict(frame)
    assert ranker.score(frame, qid="qid") == pytest.approx((scores[::8] > scores[1::8]).mean())


@pytest.mark.parametrize("null", [None, np.nan])
def test_a_column_that_is_null_in_the_first_shard(null):
    write("parts/1.parquet", table(brand=null)[:200].to_parquet(index=False))
    write("parts/2.parquet", table(brand="elm")[200:].to_parquet(index=False))
    assert read("parts").table.schema.names("categorical") == ["brand"]


@pytest.mark.parametrize("row", [5, 3000])
def test_postcodes_are_a_category_and_measurements_are_not(row):
    frame = pd.concat([table(zip=(ROWS % 9 + 10000).astype(str))] * 8, ignore_index=True)
    frame.loc[row, "zip"] = "V3N4P"
    for path in (saved(frame), write("a.parquet", frame.to_parquet())):
        assert read(path).table.schema.names("categorical") == ["zip"]
    with pytest.raises(InputError, match="'abc' in column 'zip'"):
        read(saved(frame.replace("V3N4P", "abc")))


def test_too_many_features(monkeypatch):
    monkeypatch.setattr("ltr.io.tables.plan.MAX_FEATURES", 2)
    assert "3 features are over the limit" in refusal(table(c=ROWS))
