"""Cells as people and their tools write them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ltr import InputError
from tests.examples import ROOT, read
from tests.probes import fit, lists_of, predict

PRODUCTS = pd.read_csv(ROOT / "data/products.csv").rename(columns={"query_id": "qid", "grade": "label"})[:800]


def table_with(cells, name="z"):
    rows = pd.DataFrame(
        {"qid": np.arange(120) // 4, "label": np.arange(120) % 7 // 3, name: cells * (120 // len(cells))}
    )
    rows.to_parquet("a.parquet")
    return read("a.parquet").table


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"Oak desk with {count} wide drawers|Shop" for count in range(30)], "text"),
        ([f"[New] oak desk {count} [2024]" for count in range(30)], "text"),
        (["science fiction|drama", "drama"], "tags"),
        (["[1.5, null]", "[np.float64(0.5), np.float64(2.0)]"], "vectors"),
        ([7.5e8, 1.9e9, 1.2e9], "numeric"),
        ([pd.Timedelta(minutes=3), pd.Timedelta(hours=1)], "numeric"),
    ],
)
def test_a_kind_is_guessed_as_a_reader_would(cells, kind):
    assert table_with(cells).schema.columns == {"z": kind}


def test_each_form_of_tags_gives_the_same():
    forms = [
        "3|new in",
        '[3, "new in"]',
        "[np.int64(3), np.str_('new in')]",
        '{3,"new in"}',
        "{'3', 'new in'}",
    ]
    assert len(table_with(forms).blocks["tags"].dictionaries[0]) == 1


def test_each_form_of_a_time_gives_the_same():
    forms = [
        "2024-03-01",
        "2024/03/01 00:00",
        "2024-03-01T01:00:00+01:00",
        "2024-03-01 00:00:00.000000000 UTC",
    ]
    assert (table_with(forms).blocks["times"].cells == 1709251200).all()
    assert table_with(list(range(20240301, 20240331))).blocks["times"].cells[0] == 1709251200
    assert np.isnan(table_with(["2024-03-01", "0000-00-00", "9999-12-31"]).blocks["times"].cells).sum() == 40


@pytest.mark.parametrize(("good", "bad"), [("2024-02-28", "2024-02-30"), ("[0.5, 1.5]", "[0.5, oops]")])
def test_one_bad_cell_is_an_error_with_its_row(good, bad):
    with pytest.raises(InputError, match=rf"58: .*{bad[-5:-1]}"):
        table_with([good] * 57 + [bad] + [good] * 62)


@pytest.fixture(scope="module")
def ranker():
    return fit(PRODUCTS, data={"valid_fraction": 0.2})


def test_a_query_given_once_a_list_or_in_another_case(ranker):
    once = PRODUCTS.assign(query=PRODUCTS["query"].mask(PRODUCTS.qid.duplicated()))
    upper = PRODUCTS.assign(
        query=PRODUCTS["query"].mask(PRODUCTS.index % 9 == 0, PRODUCTS["query"].str.upper())
    )
    for rows in (once, upper):
        assert fit(rows).scorer_.spec.schema.roles["query_text"] == "query"
        np.testing.assert_array_equal(predict(ranker, rows), predict(ranker, PRODUCTS))


def test_unseen_tags_change_nothing_and_a_new_form_of_cell_is_refused(ranker):
    expected = predict(ranker, PRODUCTS)
    np.testing.assert_array_equal(predict(ranker, PRODUCTS.assign(tags="a|b|c|" + PRODUCTS.tags)), expected)
    coded = pl.from_pandas(PRODUCTS).with_columns(pl.col("tags").str.split("|").cast(pl.List(pl.Categorical)))
    np.testing.assert_array_equal(predict(ranker, coded), expected)
    with pytest.raises(InputError, match="nearly all of column 'tags' is new"):
        predict(ranker, PRODUCTS.assign(tags="x," + PRODUCTS.tags.str.replace("|", ",")))
    with pytest.raises(InputError, match="'listed' held times in training"):
        predict(ranker, PRODUCTS.assign(listed=45_000))


def test_lists_where_the_model_has_numbers():
    rows = lists_of([[0, 1, 2]] * 8)
    with pytest.raises(InputError, match="column 'x' holds list"):
        predict(fit(rows), rows.assign(x=[[0.5]] * 24))
