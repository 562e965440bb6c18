import numpy as np
import pandas as pd
import pytest

from ltr import InputError
from ltr.config import load_config
from ltr.io.read import read_splits
from tests.examples import SHOP, TRAIN, numbers_in, write


def splits(path, *settings):
    return read_splits(load_config(None, [f"data.train={path}", *settings]))


def shop_with(**columns):
    return write("shop.csv", pd.read_csv(SHOP).assign(**columns).to_csv(index=False))


def test_the_split_by_query_ignores_row_order():
    lines = TRAIN.read_text().splitlines(keepends=True)
    one, other = splits(TRAIN), splits(write("a.txt", "".join(np.random.default_rng(0).permutation(lines))))
    assert set(one.valid.queries) == set(other.valid.queries)
    assert set(one.valid.queries).isdisjoint(one.train.queries)
    assert len(one.valid) == pytest.approx(32, abs=2) and len(one.train) + len(one.valid) == 160
    assert set(splits(TRAIN, "data.split_seed=1").valid.queries) != set(one.valid.queries)


@pytest.mark.parametrize("setting", ["split_group", "split_time"])
def test_groups_and_times_stay_on_one_side(setting):
    days, parts = pd.read_csv(SHOP).day, splits(SHOP, f"data.{setting}=day")
    train, valid = set(days[parts.train.rows]), set(days[parts.valid.rows])
    assert train.isdisjoint(valid)
    assert (max(train) < min(valid)) == (setting == "split_time")


def test_nothing_is_fitted_to_held_out_rows(ltr):
    held = pd.read_csv(SHOP).index.isin(splits(SHOP).valid.rows)
    changed = shop_with(
        price=lambda shop: shop.price.mask(held, 1e9), brand=lambda shop: shop.brand.mask(held, "z")
    )
    for name, path in (("one", SHOP), ("other", changed)):
        ltr("train", "--data", path, "--out", name, set=["train.epochs=1"])
        ltr("predict", "--checkpoint", name, "--data", changed, "--out", f"{name}.txt")
    np.testing.assert_array_equal(numbers_in("one.txt"), numbers_in("other.txt"))


def test_data_without_an_order_is_refused():
    with pytest.raises(InputError, match="no list has two different labels"):
        splits(write("a.txt", "1 qid:1 1:1\n1 qid:1 1:2\n0 qid:2 1:1\n"))


@pytest.mark.parametrize(
    "leak",
    [
        lambda shop: shop.grade * 10 + 1,
        lambda shop: shop.price.where(shop.grade > 0),
        lambda shop: shop.grade.map({0: "no", 1: "fair", 2: "fine"}),
    ],
)
def test_a_leak_is_refused_until_ignored_or_allowed(leak):
    path = shop_with(revenue=leak)
    with pytest.raises(InputError, match=r"'revenue'.*data\.ignore"):
        splits(path)
    for setting, used in (("ignore", False), ("allow_leaks", True)):
        schema = splits(path, f"data.{setting}=revenue").train.table.schema
        assert ("revenue" in schema.columns) == used


def test_a_merely_strong_feature_trains():
    path = shop_with(strong=lambda shop: shop.grade + np.random.default_rng(0).normal(0, 0.2, len(shop)))
    assert "strong" in splits(path).train.table.schema.columns
