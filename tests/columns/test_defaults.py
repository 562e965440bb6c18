"""The default model is no worse than its best input."""

import numpy as np
import pandas as pd

from ltr import Ranker, evaluate
from tests.probes import fit, lists_of, predict


def ndcg(rows, scores):
    return evaluate(rows.label, scores, qid=rows.qid)["ndcg@10"]


def graded(merit):
    return np.digitize(merit, np.quantile(merit, [0.5, 0.75, 0.9])).reshape(-1, 10)


def test_noise_spares_a_strong_feature():
    random = np.random.default_rng(0)
    x, weak = random.normal(size=4000), {f"w{at}": random.normal(size=4000) for at in range(20)}
    rows = lists_of(graded(x + 0.1 * random.normal(size=4000)), x=x, **weak)
    train, test = rows[:1000], rows[1000:]
    spared, blurred = (
        ndcg(test, predict(fit(train, model={"adaptive_noise": each}, train={"epochs": 20}), test))
        for each in ("auto", False)
    )
    assert spared > ndcg(test, test.x) - 0.01 and spared > blurred


def test_two_vectors_rank_as_their_cosine():
    random = np.random.default_rng(0)
    query, doc = random.normal(size=(400, 96)).repeat(10, 0), random.normal(size=(4000, 96))
    cosine = (query * doc).sum(1) / np.linalg.norm(query, axis=1) / np.linalg.norm(doc, axis=1)
    rows = lists_of(graded(cosine + 0.05 * random.normal(size=4000)), asked=list(query), found=list(doc))
    ranker = Ranker().fit(rows[:2000].drop(columns="x"), "label", qid="qid")
    assert ndcg(rows[2000:], predict(ranker, rows[2000:])) > ndcg(rows[2000:], cosine[2000:]) - 0.005


def test_ages_hold_next_year():
    random = np.random.default_rng(0)
    ages, now = (
        random.uniform(0, 30, 1000),
        pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1000) // 10, "D"),
    )
    rows = lists_of(graded(-ages), searched=now, posted=now - pd.to_timedelta(ages, "D"))
    year = pd.Timedelta(weeks=52)
    ranker, later = (
        fit(rows, train={"epochs": 5}),
        rows.assign(searched=now + year, posted=rows.posted + year),
    )
    np.testing.assert_allclose(predict(ranker, later), predict(ranker, rows), atol=1e-4)
    assert ndcg(later, predict(ranker, later)) > 0.97


def test_epoch_milliseconds_keep_their_differences():
    seconds, jitter = np.random.default_rng(0).uniform(0, 60, (2, 1000))
    rows = lists_of(graded(seconds + jitter / 10), x=(1.7e12 + 1000 * seconds).round())
    assert ndcg(rows, predict(fit(rows, train={"epochs": 5}), rows)) > 0.97
    matrix = np.stack([np.ones(1000), rows.x], 1)
    ranker = Ranker(train={"epochs": 5}).fit(matrix, rows.label, qid=rows.qid)
    assert ndcg(rows, ranker.predict(matrix, qid=rows.qid)) > 0.97
