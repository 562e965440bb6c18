import numpy as np
import pytest
import torch

from ltr.data.dataset import Wanted
from ltr.models import scorer as scorer_module
from ltr.models.dense import Dense
from ltr.models.transform import FeatureTransform
from tests.examples import SHOP, TRAIN, read, trainer, write

RICH = ["model.members=2", "model.hidden=[8,8]", "model.relative=true", "model.frequencies=[1]"]


@pytest.mark.parametrize("settings", [[], RICH, ["model.type=attention"]], ids=["plain", "rich", "attention"])
def test_scores_ignore_row_order_batching_and_other_lists(settings, monkeypatch):
    data = read(TRAIN)
    model = trainer("train.epochs=1", "model.noise=0.3", "model.dropout=0.2", *settings).fit()
    scores = model.score(data)
    order = np.random.default_rng(0).permutation(len(scores))
    shuffled = read(write("a.txt", "".join(np.array(TRAIN.read_text().splitlines(keepends=True))[order])))
    np.testing.assert_allclose(shuffled.in_input_order(model.score(shuffled)), scores[order], atol=1e-5)
    np.testing.assert_allclose(model.score(data.select(np.array([0]))), scores[: data.lengths[0]], atol=1e-5)
    monkeypatch.setitem(scorer_module._BLOCK_ROWS, "cpu", 7)
    np.testing.assert_allclose(model.score(data), scores, atol=1e-5)


@pytest.mark.parametrize("kind", ["quantile", "log", "standard"])
def test_a_transform_keeps_order_and_gaps_and_tames_extremes(kind):
    values = np.sort(np.random.default_rng(0).lognormal(0, 4, 1000)).astype(np.float32)
    transform = FeatureTransform(kind, 3)
    transform.fit(np.stack([values, np.full(1000, 7), np.full(1000, np.nan)], 1).astype(np.float32))
    result = transform(torch.tensor([-np.inf, *values, np.inf, np.nan]).float()[:, None].repeat(1, 3))
    assert (result[:-1, 0].diff() >= 0).all() and result[:-1].abs().max() <= 10
    assert result[1:-2, 0].mean().abs() < 0.05 and result[-1].isnan().all()
    assert not result[:-1, 1:].any()


def test_missing_is_not_zero_and_unseen_categories_share_a_trained_slot():
    model = trainer(train=read(SHOP, features=["stars", "brand"])).fit()
    rows = "query_id,stars,brand\n1,,elm\n1,0,elm\n1,4,elm\n1,4,new\n1,4,other\n"
    scores = model.score(read(write("a.csv", rows), wanted=Wanted(model.facts.schema, labels=False)))
    assert scores[0] != scores[1] and scores[2] != scores[3] == scores[4]
    assert model.network.embeddings.tables[0][0].abs().sum() > 0


def test_both_routes_through_a_layer_agree():
    layer, x = Dense(3, 4, members=2), torch.randn(64, 6)
    torch.testing.assert_close(layer(x)[:63], layer(x[:63]))
