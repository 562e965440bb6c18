"""The ranker among scikit-learn's tools, and what its users expect of an estimator."""

import numpy as np
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from ltr import InputError, Ranker, evaluate
from tests.probes import FULL_BATCH, NOISELESS, SHOP_ROWS, SMALL, assert_same_training, fit

ROWS = SHOP_ROWS[:800]
X, Y, QID = ROWS[["match", "price"]], ROWS.label, ROWS.qid
SETTINGS = {"model": {"hidden": [8], "relative": True}, "train": {"epochs": 2, "lr": 0.03, "batch_size": 16}}
FOLDS = GroupKFold(2)


def by_hand():
    results = []
    for train, test in FOLDS.split(X, Y, QID):
        ranker = Ranker(**SETTINGS).fit(X.iloc[train], Y.iloc[train], qid=QID.iloc[train])
        scores = ranker.predict(X.iloc[test], qid=QID.iloc[test])
        results.append(evaluate(Y.iloc[test], scores, qid=QID.iloc[test])["ndcg@10"])
    return results


def test_with_the_query_as_a_column():
    ranker, frame = Ranker(**SETTINGS, data={"query": "search"}), X.assign(search=QID)
    assert cross_val_score(ranker, frame, Y, groups=QID, cv=FOLDS) == pytest.approx(by_hand())
    scaling = make_column_transformer(
        (StandardScaler(), ["price"]), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(scaling.set_output(transform="pandas"), ranker)
    search = GridSearchCV(pipeline, {"ranker__train__lr": [1e-9, 0.03]}, cv=FOLDS).fit(frame, Y, groups=QID)
    assert search.best_index_ == 1 and search.score(frame, Y) > 0.8


def test_with_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        routed = {"groups": QID, "qid": QID}
        assert cross_val_score(Ranker(**SETTINGS), X.to_numpy(), Y, cv=FOLDS, params=routed) == pytest.approx(
            by_hand()
        )
        pipeline = make_pipeline(StandardScaler(), Ranker(**SETTINGS))
        search = GridSearchCV(pipeline, {"ranker__train__lr": [1e-9, 0.03]}, cv=FOLDS).fit(X, Y, **routed)
        assert search.best_index_ == 1 and search.best_estimator_.predict(X, qid=QID).shape == Y.shape


def test_a_search_that_could_not_score_stops():
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        GridSearchCV(Ranker(**SETTINGS), {"loss": ["mse"]}, cv=FOLDS).fit(X, Y, groups=QID, qid=QID)


def test_a_weight_of_two_is_a_list_given_twice():
    settings = {"model": NOISELESS | {"transform": "standard", "members": 1}, "data": {"valid_fraction": 0}}
    settings["train"] = {"epochs": 3, "precision": "fp32", "init": None, **FULL_BATCH}
    fit(model=settings.pop("model")).save("start.safetensors")
    settings["train"]["init"], is_heavy = "start.safetensors", SMALL.index < 64
    weighted = Ranker(**settings).fit(SMALL, "label", sample_weight=1 + is_heavy)
    twice = SMALL.iloc[[*range(256), *range(64)]].assign(qid=np.arange(40).repeat(8))
    assert_same_training(weighted, Ranker(**settings).fit(twice, "label"), SMALL)
    assert weighted.score(SMALL, "label", sample_weight=1 + is_heavy) == pytest.approx(
        weighted.score(twice, "label")
    )
    with pytest.raises(InputError, match="varies within"):
        Ranker().fit(SMALL, "label", sample_weight=np.arange(256))


def test_callbacks_history_importances_and_per_query_results(run):
    seen, frame = [], X.assign(noise=np.random.default_rng(0).random(800), brand=ROWS.brand).iloc[:, ::-1]
    ranker = Ranker(model={"members": 1}, train={"epochs": 9})
    ranker.fit(frame, Y, qid=QID, callbacks=[seen.append, lambda record: record["epoch"] == 6])
    assert seen == ranker.history_ and len(seen) == 6
    assert ranker.best_epoch_ == 1 + np.argmax([each["ndcg@10"] for each in seen])
    importances = dict(zip(ranker.feature_names_in_, ranker.feature_importances_, strict=True))
    assert sum(importances.values()) == pytest.approx(1) and importances["match"] > 4 * importances["noise"]
    each = ranker.evaluate(frame, Y, qid=QID, per_query=True)
    assert list(each["query"]) == list(QID.unique()) and each["ndcg@10"].mean() == ranker.score(
        frame, Y, qid=QID
    )

    ranker.save("model.safetensors")
    loaded = Ranker.load("model.safetensors")
    assert (loaded.history_, loaded.best_epoch_) == (seen, ranker.best_epoch_)
    assert len(Ranker.load(run).history_) == 3
    assert Ranker.load(run / "model.safetensors").best_epoch_ == Ranker.load(run).best_epoch_


class OneList(Ranker):
    """scikit-learn's checks know no queries, so here all rows are one list."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, qid=0, sample_weight=sample_weight)

    def score(self, X, y):
        return super().score(X, y, qid=0)


_PER_LIST = "A weight belongs to a whole list, and the check gives each row its own."
_WORDING = "It is refused, but in words about lists and columns, and the check wants scikit-learn's."
CANNOT_HOLD = {
    "check_sample_weights_not_overwritten": _PER_LIST,
    "check_sample_weight_equivalence_on_dense_data": _PER_LIST,
    "check_sample_weight_equivalence_on_sparse_data": _PER_LIST,
    "check_n_features_in_after_fitting": _WORDING,
    "check_estimators_empty_data_messages": _WORDING,
    "check_fit2d_1sample": _WORDING,
    "check_dtype_object": "A cell that is no number raises InputError, as all bad input does.",
}


def test_scikit_learns_own_checks():
    data = {"valid_fraction": 0, "lower_is_better": False, "allow_leaks": list("1234")}
    ranker = OneList(data=data, model={"hidden": [4]}, train={"epochs": 1, "precision": "fp32"})
    results = check_estimator(ranker, expected_failed_checks=CANNOT_HOLD, on_skip=None, on_fail=None)
    assert not [each["check_name"] for each in results if each["status"] == "failed"]
    assert {each["check_name"] for each in results if each["status"] == "xfail"} == set(CANNOT_HOLD)
