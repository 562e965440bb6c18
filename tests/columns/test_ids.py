"""Ids teach what holds for other queries, and nothing else."""

import numpy as np
import pandas as pd
import pytest
import torch

from ltr import InputError, Ranker, evaluate
from ltr.config import load_config
from ltr.data.splits import hold_out
from ltr.distributed import SINGLE_PROCESS
from ltr.models.records import Record, Tally
from tests.examples import read
from tests.probes import differ, fit, lists_of, predict


def ndcg(ranker, rows):
    return evaluate(rows.label, predict(ranker, rows), qid=rows.qid)["ndcg@10"]


def catalogue(seed, appeal):
    random = np.random.default_rng(seed)
    items = np.concatenate([random.permutation(len(appeal))[:8] for _ in range(200)])
    labels = appeal[items] + 0.3 * random.normal(size=len(items)) > 0.5
    return lists_of(labels.reshape(-1, 8).astype(int), item_id=items, x=random.normal(size=len(items)))


APPEAL = np.random.default_rng(5).normal(size=300)


def test_a_record_carries_an_items_appeal_to_new_lists():
    train, test = catalogue(0, APPEAL), catalogue(1, APPEAL)
    assert ndcg(fit(train), test) > 0.93 and ndcg(fit(train, model={"records": False}), test) < 0.75


def test_many_ids_are_embedded_only_when_not_muted():
    rows = catalogue(0, APPEAL[:120]).assign(label=lambda rows: (rows.x + np.sin(rows.index) > 0).astype(int))
    for mute in (True, False):
        ranker = fit(rows, model={"mute": mute})
        assert differ(predict(ranker, rows), predict(ranker, rows.assign(item_id=-1))) != mute


def test_a_users_taste_in_tags_is_learned():
    random = np.random.default_rng(0)
    users, tags = random.integers(150, size=900).repeat(6), random.integers(5, size=(5400, 2))
    labels = (tags == users[:, None] % 5).any(1).astype(int).reshape(-1, 6)
    rows = lists_of(labels, user_id=users, topics=[f"t{one}|t{other}" for one, other in tags])
    assert ndcg(fit(rows[:4800]), rows[4800:]) > 0.95


@pytest.mark.parametrize("ordered", [False, True])
def test_a_rows_record_holds_only_other_folds_or_the_past(ordered):
    random = np.random.default_rng(0)
    ids, folds, labels = random.integers(6, size=200), random.integers(4, size=200), random.normal(size=200)
    record = Record([0], [1], 2.0, np.empty(0), np.empty(0), np.empty(0))
    tally = Tally(record, [torch.from_numpy(ids)[:, None]], folds, ordered, SINGLE_PROCESS)
    visible = [total[tally.key_of] - own for total, own in map(tally.totals, (labels, np.ones(200)))]
    sees = (
        (ids[:, None] == ids) & (ids > 0) & (folds[:, None] > folds if ordered else folds[:, None] != folds)
    )
    expected = np.stack([sees @ labels / (sees.sum(1) + 2), np.log1p(sees.sum(1))], 1)
    np.testing.assert_allclose(tally.out_of_fold([2.0], *visible), expected, atol=1e-9)


def repeated_queries():
    """Noise for labels, and each query six times under new ids."""
    random = np.random.default_rng(0)
    once = lists_of(random.integers(2, size=(100, 8)), item_id=np.arange(800))
    once["query"] = [f"the {chr(97 + qid % 26)} of {chr(97 + qid // 26)}" for qid in once.qid]
    copies = [once.assign(qid=once.qid + 100 * copy, x=random.normal(size=800)) for copy in range(6)]
    return pd.concat(copies, ignore_index=True)


def test_repeated_queries_stay_together_and_teach_no_record():
    rows = repeated_queries()
    rows.to_csv("a.csv", index=False)
    splits = hold_out(read("a.csv"), None, load_config().data)
    assert not {int(qid) % 100 for qid in splits.train.queries} & {
        int(qid) % 100 for qid in splits.valid.queries
    }
    assert not fit(rows).scorer_.spec.fitted["records"]
    assert fit(rows, data={"split_group": None}).scorer_.spec.fitted["records"]


def test_train_init_adds_new_ids_and_counts_no_list_twice():
    first, later = catalogue(0, APPEAL), catalogue(1, APPEAL).assign(item_id=lambda rows: rows.item_id + 1000)
    fit(first).save("first.safetensors")
    before = Ranker.load("first.safetensors").scorer_.spec.fitted["records"][0]["counts"].sum()
    again = fit(first, train={"init": "first.safetensors"})
    assert again.scorer_.spec.fitted["records"][0]["counts"].sum() == before
    ranker = fit(later, train={"init": "first.safetensors"})
    assert ndcg(ranker, first) > 0.9 and ndcg(ranker, later) > 0.9


def with_codes(values):
    codes = np.random.default_rng(0).integers(len(values), size=400)
    return lists_of((codes % 2).reshape(-1, 8), code=np.array(values, object)[codes])


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        (["01234", "00017"], [1234, 17]),
        (["1.50", "2.0"], [1.5, 2.0]),
        (["0", "1"], [False, True]),
        (["Café", "Éire"], ["CAFE\u0301", "e\u0301ire"]),
    ],
)
def test_other_spellings_score_the_same(trained, scored):
    ranker = fit(with_codes(trained), data={"categorical": ["code"], "allow_leaks": ["code"]})
    np.testing.assert_array_equal(predict(ranker, with_codes(scored)), predict(ranker, with_codes(trained)))


def test_values_that_differ_in_case_in_training_stay_apart():
    rows = with_codes(["us", "US"])
    assert ndcg(fit(rows, data={"allow_leaks": ["code"]}, train={"epochs": 5}), rows) == 1


def test_a_column_whose_values_are_all_new_is_an_error():
    rows = with_codes(["de", "fr", "us", "it"])
    ranker = fit(rows, data={"valid_fraction": 0.2})
    with pytest.raises(InputError, match="nearly all of column 'code' is new"):
        predict(ranker, with_codes(["Germany", "France", "USA", "Italy"]))
    for ordinary in (["de", "fr", "es", "pt", "pl"], ["es"], [""]):
        assert np.isfinite(predict(ranker, with_codes(ordinary))).all()
