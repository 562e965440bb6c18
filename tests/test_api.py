import logging
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ltr import InputError, Ranker, evaluate
from ltr.config import load_config
from tests.examples import QUICK, SHOP, TEST, TRAIN, VALID, numbers_in
from tests.probes import SHOP_ROWS

SETTINGS = load_config(None, QUICK).model_dump(exclude_unset=True)
(X, Y, QID), (VALID_X, VALID_Y, VALID_QID), (TEST_X, TEST_Y, TEST_QID) = (
    load_svmlight_file(path, query_id=True) for path in (TRAIN, VALID, TEST)
)


def test_it_gives_the_commands_model_and_numbers(ltr, run):
    ranker = Ranker(**SETTINGS).fit(X, Y, qid=QID, eval_set=[(VALID_X, VALID_Y)], eval_qid=[VALID_QID])
    ranker.save("model.safetensors")
    for source in (run, "model.safetensors"):
        ltr("predict", "--checkpoint", source, "--data", TEST, "--out=scores.txt", "--overwrite")
        assert (ranker.predict(TEST_X) == numbers_in("scores.txt").astype("f4")).all()
    scores = Ranker.load(run).predict(TEST_X.toarray(), qid=TEST_QID)
    expected = ltr("eval", "--checkpoint", run, "--data", TEST, "--json").json["metrics"]
    assert evaluate(TEST_Y, scores, qid=TEST_QID) == expected
    assert ranker.score(TEST_X, TEST_Y, qid=TEST_QID) == expected["ndcg@10"]
    with pytest.raises(InputError, match="overwrite=True"):
        ranker.save("model.safetensors")


def test_pandas_and_polars_agree_and_match_columns_by_name():
    shop, columns = pd.read_csv(SHOP).sample(frac=1, random_state=0), ["match", "price", "stars", "brand"]
    by_values = Ranker(**SETTINGS).fit(shop[columns], shop.grade, qid=shop.query_id)
    frame = pl.from_pandas(shop[[*columns, "grade", "query_id"]])
    by_names = Ranker(**SETTINGS).fit(frame, "grade", qid="query_id")
    assert by_values.feature_names_in_.tolist() == columns
    scores = by_values.predict(shop.iloc[:, ::-1], qid=shop.query_id)
    np.testing.assert_array_equal(by_names.predict(frame, qid="query_id"), scores)
    assert evaluate(shop.grade, scores, qid=shop.query_id)["ndcg@10"] > 0.9


def test_scikit_learns_conventions():
    ranker = Ranker(**SETTINGS, loss="listmle")
    twin = clone(ranker).set_params(train__seed=3)
    assert twin.train == SETTINGS["train"] | {"seed": 3} and "seed" not in ranker.train
    sizes = np.unique(QID, return_counts=True)[1]
    pipeline = make_pipeline(StandardScaler(with_mean=False), twin).fit(X, Y, ranker__group=sizes)
    scores = pickle.loads(pickle.dumps(pipeline)).predict(TEST_X)
    assert evaluate(TEST_Y, scores, qid=TEST_QID)["ndcg@10"] > 0.8
    assert not hasattr(clone(twin), "scorer_")


def test_the_callers_state_is_left_alone(capsys, run):
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002
        loggers = [(each.level, list(each.handlers)) for each in (logging.root, logging.getLogger("ltr"))]
        return generators, loggers, torch.get_num_threads(), torch.is_grad_enabled()

    with torch.no_grad():
        before = state()
        Ranker(train={"epochs": 1}, loss="listmle").fit(X, Y, qid=QID).predict(X, qid=QID)
        Ranker.load(run)
        assert state() == before
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: Ranker().predict(X), "not fitted"),
        (lambda run: Ranker().fit(X, Y), "either qid"),
        (lambda run: Ranker().fit(X, Y[1:], qid=QID), "y has shape"),
        (lambda run: Ranker(train={"epocs": 1}).fit(X, Y, qid=QID), "Did you mean 'epochs'"),
        (lambda run: Ranker.load(run).predict(X[:, :3]), "3 columns"),
    ],
)
def test_misuse_is_explained(run, call, message):
    with pytest.raises(InputError, match=message):
        call(run)


@pytest.mark.parametrize("is_own_stage", [True, False])
def test_as_the_learned_stage_of_a_pyterrier_pipeline(is_own_stage):
    import pyterrier as pt

    from ltr import PyTerrierStage

    shop = pd.read_csv(SHOP).rename(columns={"query_id": "qid", "item_id": "docno", "grade": "label"})
    qrels, topics = shop[["qid", "docno", "label"]], shop[["qid"]].drop_duplicates().assign(query="any")
    found = shop[["qid", "docno", "match", "price", "brand"]].assign(score=shop.old_score)
    first = pt.Transformer.from_df(pt.model.add_ranks(found))
    features = pt.apply.doc_features(lambda row: np.array([row["match"], row["price"]]))
    stage = pt.ltr.apply_learned_model(Ranker(**SETTINGS), form="ltr")
    if is_own_stage:
        stage = PyTerrierStage(Ranker(**SETTINGS).set_params(model__relative=True), ["features", "brand"])
    pipeline = first >> features >> stage
    pipeline.fit(topics[:250], qrels[qrels.label > 0], topics[250:300], qrels)
    before, after = (
        pt.Evaluate(each(topics[300:]), qrels[2400:], ["ndcg"])["ndcg"] for each in (first, pipeline)
    )
    assert after > before + 0.2


def test_small_and_large_frames_are_read_alike(monkeypatch):
    rows = SHOP_ROWS[["qid", "label", "match", "price", "stars", "brand"]][:200]
    rows = rows.assign(
        small=np.arange(200, dtype=np.uint8), price=rows.price.astype(np.float32).where(rows.index % 7 > 0)
    )
    ranker, scores = Ranker(train={"epochs": 1}).fit(rows, "label", qid="qid"), []
    for limit in (200, 199):
        monkeypatch.setattr("ltr.io.frames._MAX_COPIED_ROWS", limit)
        scores.append(ranker.predict(rows, qid="qid").tolist())
        with pytest.raises(InputError, match="column 'match' cannot be read"):
            ranker.predict(rows.astype({"match": ">f8"}), qid="qid")
    assert scores[0] == scores[1]
    with pytest.raises(InputError, match="X has no rows"):
        ranker.predict(rows[:0], qid="qid")
