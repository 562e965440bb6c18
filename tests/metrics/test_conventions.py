from dataclasses import replace
from itertools import permutations

import lightgbm
import numpy as np
import pytest
import pytrec_eval
from scipy.stats import ttest_rel
from sklearn.metrics import average_precision_score, ndcg_score

from ltr import InputError
from ltr.feedback import Clicks
from ltr.metrics import Evaluator, evaluator
from ltr.metrics.statistics import differences_from
from tests.examples import lists_of

EVERY_METRIC = ["ndcg@3", "ndcg", "map", "map@2", "mrr", "precision@2", "recall(rel=2)@3", "err(max=3)@4"]


def evaluate(data, scores, metrics, convention="default", propensities=None):
    if propensities is not None:
        data = replace(data, table=replace(data.table, feedback=Clicks(data.labels, None, propensities)))
    return Evaluator(metrics, convention)(data, scores)


def value(labels, scores, metric="ndcg@10", convention="default"):
    return evaluate(lists_of([labels]), np.array(scores, float), [metric], convention).means[metric]


@pytest.fixture(params=range(3))
def tied(request):
    """Random lists with tied scores, some with nothing relevant."""
    random = np.random.default_rng(request.param)
    labels = [random.choice(4, size, p=[0.7, 0.1, 0.1, 0.1]) for size in random.integers(2, 25, 40)]
    return labels, [random.integers(5, size=len(each)).astype(float) for each in labels]


@pytest.mark.parametrize(
    ("labels", "scores", "answers"),
    [
        ([1, 0, 2], [3, 2, 1], [0.6885, 0.6885, 0.7602]),
        ([2, 1, 0], [0, 0, 0], [0.7825, 1.0, 0.8100]),
        ([0, 1, 2], [0, 0, 0], [0.7825, 0.5869, 0.8100]),
        ([0, 0, 0], [3, 2, 1], [None, 1, 0]),
    ],
)
def test_known_answers(labels, scores, answers):
    found = [value(labels, scores, convention=name) for name in ("default", "lightgbm", "sklearn")]
    assert found == pytest.approx(answers, abs=5e-5)


def test_letor_discounts_and_short_lists():
    assert value([0, 1, 0], [3, 2, 1], "ndcg@3", "letor") == 1
    assert value([0, 0, 1], [3, 2, 1], "ndcg@3", "letor") == pytest.approx(1 / np.log2(3))
    assert value([1, 0], [2, 1], "ndcg@3", "letor") == 0


def test_equals_scikit_learn(tied):
    labels, scores = tied
    ours = evaluate(lists_of(labels), np.concatenate(scores), ["ndcg@5"], "sklearn").per_query["ndcg@5"]
    assert ours == pytest.approx([ndcg_score([y], [s], k=5) for y, s in zip(labels, scores, strict=True)])


@pytest.mark.filterwarnings("ignore:No positive class")
def test_map_equals_scikit_learn(tied):
    ours = evaluate(lists_of(tied[0]), np.concatenate(tied[1]), ["map"], "sklearn").per_query["map"]
    assert ours == pytest.approx([average_precision_score(y > 0, s) for y, s in zip(*tied, strict=True)])


def test_equals_lightgbm(tied):
    data, scores = lists_of(tied[0]), np.concatenate(tied[1])
    peer = lightgbm.Dataset(np.zeros((len(scores), 1)), data.labels, group=data.lengths, init_score=scores)
    settings = {"objective": "lambdarank", "metric": ["ndcg", "map"], "eval_at": [5], "verbose": -1}
    theirs = {name: result for _, name, result, *_ in lightgbm.Booster(settings, peer).eval_train()}
    assert evaluate(data, scores, ["ndcg@5", "map@5"], "lightgbm").means == pytest.approx(theirs)


def test_equals_trec_eval(tied):
    docs = [[f"d{7 * place % 25}" for place in range(len(each))] for each in tied[0]]
    qrels, run = (
        {str(query): dict(zip(docs[query], each.tolist(), strict=True)) for query, each in enumerate(column)}
        for column in tied
    )
    names = {"ndcg@5": "ndcg_cut_5", "ndcg": "ndcg", "map": "map", "mrr": "recip_rank"}
    names |= {"precision@5": "P_5", "recall@5": "recall_5", "map@5": "map_cut_5"}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, set(names.values())).evaluate(run)
    data = lists_of(tied[0], docs=np.concatenate(docs).tolist())
    for name, values in evaluate(data, np.concatenate(tied[1]), list(names), "trec").per_query.items():
        assert values == pytest.approx([theirs[query][names[name]] for query in qrels]), name


@pytest.mark.parametrize("metric", EVERY_METRIC)
def test_default_ties_are_the_mean_over_all_orders(metric):
    labels, scores = np.array([2, 0, 1, 3, 0]), np.array([1, 1, 0, 0, 0])
    broken = [value(labels, scores + 0.1 * np.array(order), metric) for order in permutations(range(5))]
    assert value(labels, scores, metric) == pytest.approx(np.mean(broken))


def test_err_follows_the_cascade():
    assert value([1, 0, 2], [3, 2, 1], "err@3") == pytest.approx(1 / 4 + 3 / 4 * 3 / 4 / 3)


def test_huge_tiny_and_negative_labels():
    assert value([1329, 1330], [2, 1]) == pytest.approx((0.5 + 1 / np.log2(3)) / (1 + 0.5 / np.log2(3)))
    assert value([0, 1e-20], [2, 1]) == pytest.approx(1 / np.log2(3))
    assert value([-1, 2], [2, 1]) == value([0, 2], [2, 1])


def test_a_nan_score_is_an_error():
    with pytest.raises(InputError, match="row 2 is NaN"):
        value([1, 0], [1, np.nan])


def test_paired_test_equals_scipy_and_is_corrected():
    first, other = np.random.default_rng(0).random((2, 50))
    (alone,) = differences_from(first, [other + 0.1])
    peer = ttest_rel(other + 0.1, first)
    assert alone.p == pytest.approx(peer.pvalue)
    assert alone.estimate.mean + alone.estimate.margin == pytest.approx(peer.confidence_interval().high)
    among, same = differences_from(first, [other + 0.1, first])
    assert among.p == pytest.approx(2 * alone.p)
    assert (same.verdict, same.ties) == ("noise", 50)


@pytest.mark.parametrize("on_clicks", [False, True])
def test_blocks_change_nothing(tied, on_clicks, monkeypatch):
    data, scores = lists_of(tied[0]), np.concatenate(tied[1])
    seen = np.linspace(0.1, 1, len(scores)) if on_clicks else None
    whole = evaluate(data, scores, [*EVERY_METRIC, "err@5"], propensities=seen).per_query
    monkeypatch.setattr(evaluator, "_CHUNK_ROWS", 20)
    for name, values in evaluate(data, scores, list(whole), propensities=seen).per_query.items():
        np.testing.assert_allclose(values, whole[name])


def test_a_metric_named_twice_is_corrected_once():
    result = evaluate(lists_of([[1, 0]]), np.array([2.0, 1]), ["ndcg@10", "NDCG@10"], propensities=np.ones(2))
    assert result.means == {"ndcg@10": 1}
