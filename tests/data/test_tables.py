import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

from ltr import InputError
from ltr.io import streaming
from ltr.io.request import Request
from ltr.io.tables import delimited
from tests.examples import read, write

CLEAN = "qid,doc_id,label,price,size\n007,NA,2,1.5,3\n007,b,0,,4\n7,c,1,0.25,5\n"
FRAME = pd.read_csv(
    io.StringIO(CLEAN), dtype={"qid": str, "doc_id": str}, keep_default_na=False, na_values=[""]
)


def assert_clean(data):
    np.testing.assert_equal(data.table.features, [[1.5, 3], [np.nan, 4], [0.25, 5]])
    assert (data.queries.tolist(), data.labels.tolist()) == (["007", "7"], [2, 0, 1])
    assert data.table.doc_ids(data.rows).tolist() == ["NA", "b", "c"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace(",", ";").replace(".", ",")),
        ("a.csv", CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"')),
        ("a.csv", "Judgments, March\n\n" + CLEAN),
        ("a.csv", CLEAN.replace("\n7,", "\n\n,,,,\n7,") + ",,,,\n"),
        ("a.csv", CLEAN.replace("qid,doc_id,label", " QID ,Doc ID, Label")),
        ("a.csv", CLEAN.replace(",", ", ")),
        ("a.csv", CLEAN.replace(",,", ",NULL,")),
        ("a.csv", CLEAN.replace(",,", ",NA,").rstrip()),
        ("a.csv", FRAME.to_csv()),
        ("a.tsv", CLEAN.replace(",", "\t")),
        ("a.txt", CLEAN.replace(",", "\t")),
        ("a.CSV.gz", gzip.compress(CLEAN.encode())),
        ("a.parquet", FRAME.to_parquet()),
        ("a.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("a.jsonl", FRAME.to_json(orient="records", lines=True).replace('"price":null,', "")),
        ("a.jsonl", FRAME.to_json(orient="records", lines=True).replace("1.5", '"1.5"')),
    ],
    ids=range(18),
)
def test_saved_forms_read_as_the_clean_file(name, content):
    assert_clean(read(write(name, content)))
    schema = read(write("clean.csv", CLEAN)).table.schema
    assert_clean(read(name, request=Request(schema)))


def test_a_folder_of_shards():
    write("parts/part-9.parquet", FRAME[:2].to_parquet())
    write("parts/part-10.parquet", FRAME[2:].iloc[:, ::-1].to_parquet(index=False))
    write("parts/_SUCCESS", "")
    assert_clean(read("parts"))


def test_a_folder_of_train_and_test_is_not_pooled():
    write("all/train.csv", CLEAN), write("all/test.csv", CLEAN)
    with pytest.raises(InputError, match="both training and held-out"):
        read("all")


def test_roles_are_found_and_printed(caplog):
    caplog.set_level("INFO")
    text = "query,query_id,grade,position,query_weight,x\nred shoes,1,1,1,2,5\nred shoes,1,0,2,2,6\n"
    data = read(write("a.csv", text))
    assert data.table.schema.names() == ["x"] and not data.table.schema.names("categorical")
    assert data.weights.tolist() == [2]
    assert "query = 'query_id', label = 'grade'" in caplog.text


def test_features_are_matched_by_name():
    schema = read(write("a.csv", CLEAN)).table.schema
    assert_clean(
        read(write("b.csv", FRAME.assign(new=1).iloc[:, ::-1].to_csv(index=False)), request=Request(schema))
    )
    with pytest.raises(InputError, match="no column 'size'"):
        read(write("c.csv", FRAME.drop(columns="size").to_csv(index=False)), request=Request(schema))


def test_text_columns_are_embedded_or_left_out(caplog):
    caplog.set_level("INFO")
    rows = range(200)
    columns = {"qid": [row // 4 for row in rows], "label": [row % 2 for row in rows], "day": "2024-01-02"}
    columns |= {
        "color": ["red", "green", "", "red"] * 50,
        "note": [f"n{row}" for row in rows],
        "seller_id": rows,
    }
    path = write("a.csv", pd.DataFrame(columns).to_csv(index=False))
    schema = read(path).table.schema
    assert (schema.names(), schema.names("categorical")) == ([], ["color"])
    assert all(f"'{name}' (values that seldom recur)" in caplog.text for name in ("note", "seller_id"))
    assert "Times: 'day'" in caplog.text
    assert read(path, categorical=["seller_id"]).table.schema.names("categorical") == ["color", "seller_id"]


def test_a_category_has_one_spelling_in_every_format():
    frame = pd.DataFrame({"qid": 1, "label": [1, 0, 0], "zone": [3, None, 4], "new": [True, False, True]})
    found = []
    for path in (write("a.csv", frame.to_csv(index=False)), write("a.parquet", frame.to_parquet())):
        columns = read(path, categorical=["zone", "new"]).table.blocks["categorical"].coded()
        found.append([column.values[column.codes].tolist() for column in columns])
    assert found == [[["3", "", "4"], ["true", "false", "true"]]] * 2


def test_word_grades():
    path = write("a.csv", "qid,label,x\n1,good,1\n1,Bad,2\n1,medium,3\n")
    assert read(path, grades=["bad", "medium", "good"]).labels.tolist() == [2, 0, 1]
    with pytest.raises(InputError, match=r"a\.csv:2: .*data\.grades="):
        read(path)


def test_finishing_places():
    path = write("a.csv", "qid,label,x\n1,2,1\n1,1,2\n1,3,3\n2,1,1\n2,2,1\n")
    assert read(path, lower_is_better=True).labels.tolist() == [1, 2, 0, 1, 0]
    assert read(path, lower_is_better=False).labels.tolist() == [2, 1, 3, 1, 2]
    with pytest.raises(InputError, match=r"data\.lower_is_better"):
        read(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "7,d,1,abc,5\n", r"a\.csv:5: 'abc' in column 'price' is not a number"),
        (CLEAN + "7,d,1,2\n", r"a\.csv:5: the row has 4 cells"),
        (CLEAN + "7,d,,2,5\n", r"a\.csv:5: an empty cell in column 'label'"),
        (CLEAN + ",d,1,2,5\n", r"a\.csv:5: the query id"),
        (CLEAN + '7,d,1,2,"1,234"\n', r"a\.csv:5: .*data\.decimal"),
        (CLEAN + "Total,,3,1.75,12\n", r"a\.csv:5: .*totals"),
        (CLEAN.replace("size", "relevance"), "could each be the label column"),
        (CLEAN.replace("size", "price"), "two columns are called 'price'"),
        (CLEAN.replace("qid", "race"), r"data\.query=NAME"),
        (CLEAN.replace("size", "query_weight"), "the weight varies within query '007'"),
        (CLEAN.encode() + b"7,\xe9,1,2,5\n", r"a\.csv:5: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", r"a\.csv:1: the file holds no rows"),
        ("qid,label,x\n", r"a\.csv:1: the file holds no rows"),
        ("qid,label," + ",".join(f"x{at}" for at in range(11_000)), "over the limit of 10,000"),
    ],
    ids=range(15),
)
def test_a_bad_table_is_explained(content, message):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", content))


def test_broken_parquet_and_json():
    with pytest.raises(InputError, match="no whole Parquet file"):
        read(write("a.parquet", FRAME.to_parquet()[:-9]))
    with pytest.raises(InputError, match=r"a\.jsonl:4: this is not one JSON object"):
        read(write("a.jsonl", FRAME.to_json(orient="records", lines=True) + '{"qid": '))


def test_rows_past_the_first_window_are_read_and_placed(monkeypatch):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", 100)
    text = "qid,label,x,title\n" + "".join(f'{row // 5},{row % 2},{row},"two\nlines"\n' for row in range(100))
    assert read(write("a.csv", text)).table.features.ravel().tolist() == list(range(100))
    with pytest.raises(InputError, match=r"b\.csv:202: 'abc'"):
        read(write("b.csv", text + "99,1,abc,t\n"))
    records = [{"qid": row // 5, "label": row % 2, "x": row} for row in range(100)]
    records[-1]["late"] = 3
    table = read(write("a.jsonl", "\n".join(map(json.dumps, records)))).table
    np.testing.assert_equal(table.features[-2:], [[98, np.nan], [99, 3]])


def test_typed_dates_minus_signs_units_and_case():
    days = ["1 Mar 2025", "March 2, 2025", "03-Mar-25"] * 10
    frame = pd.DataFrame(
        {"qid": 1, "label": 1, "day": days, "x": "\N{MINUS SIGN}2", "land": ["us", "US"] * 15}
    )
    table = read(write("a.csv", frame.to_csv())).table
    assert (table.schema.names("categorical"), table.features[0].tolist()) == (["land"], [-2])
    with pytest.raises(InputError, match="numbers with units, such as '0 kg'"):
        read(write("b.csv", frame.assign(mass=[f"{row} kg" for row in range(30)]).to_csv()))


def test_a_lone_quote_does_not_make_the_file_one_piece(monkeypatch):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", 100)
    monkeypatch.setattr(delimited, "MAX_LINE_BYTES", 200)
    path = write("a.csv", 'qid,label,x,title\n1,1,2,5" disk\n' + "1,0,2,a\n" * 500)
    assert max(len(piece) for piece, _ in delimited.Delimited(path, ["qid"]).pieces([])) < 500
    assert len(read(path).rows) == 501
