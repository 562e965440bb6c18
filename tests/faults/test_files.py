"""Files of every form are read whole and right, or refused with the cause."""

import csv
import io
import json
import shutil
import uuid
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

from ltr import InputError
from ltr.io import streaming
from ltr.io.request import Request
from ltr.io.scores import read_scores
from ltr.io.write import write_table
from tests.examples import QUICK, SHOP, TEST, numbers_in, read, write

FRAME = pd.DataFrame(
    {
        "qid": ["a", "a", "b", "b"],
        "doc": ["007", "é", "y", "z"],
        "label": [1, 0, 0, 2],
        "x": [0.5, None, 3, 4],
    }
)
CSV = FRAME.to_csv(index=False)
SAMPLE = ("sample", "--max-docs=9")


def assert_is_frame(data):
    assert data.queries.tolist() == ["a", "b"] and data.labels.tolist() == [1, 0, 0, 2]
    assert data.table.doc_ids(data.rows).tolist() == FRAME.doc.tolist()
    np.testing.assert_equal(data.table.features, FRAME[["x"]].to_numpy())


def titled(*titles):
    return "qid,label,x,title\n" + "".join(
        f"{at // 2},{at % 2},{at},{each}\n" for at, each in enumerate(titles)
    )


@pytest.mark.parametrize("window", [40, 1 << 20])
@pytest.mark.parametrize("later", ["plain", '27" monitor', 'monitor 27"', '"a, b"'])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_stray_quote_is_refused_with_its_line(monkeypatch, window, later, separator):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", window)
    text = titled('"two\nlines"', *"abcdef", '"Heroes season 1', *"abcdef", later, "z")
    with pytest.raises(InputError, match=r"a\.csv:10: a quote opens"):
        read(write("a.csv", text.replace(",", separator)))


@pytest.mark.parametrize("window", [20, 33, 1 << 20])
def test_real_quotes_load(monkeypatch, window):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", window)
    titles = ['27" monitor', '"one\nred, green, blue, 5"', '"say ""hi""\n\n"', '"Heroes" season 1', '""'] * 4
    assert read(write("a.csv", titled(*titles))).table.features.ravel().tolist() == list(range(20))


def test_the_header_is_found_or_missed():
    frame = FRAME.assign(kind=["solo", "group", "solo", "solo"])
    assert_is_frame(read(write("a.csv", frame.to_csv())))
    for name in ("a.tsv", "a.txt"):
        with pytest.raises(InputError, match=":1: the table has no header"):
            read(write(name, "101\t2\tu\t1.5\n101\t0\tv\t0.5\n"), query="101", label="2")
    assert len(read(write("b.csv", "0,1,2\n7,1,5\n7,0,6\n"), query="0", label="1").rows) == 2


def test_partition_columns_are_columns(ltr):
    shop = pd.read_csv(SHOP, nrows=800)[["query_id", "item_id", "grade", "day", "brand", "match"]]
    shop.to_parquet("flat.parquet")
    shop.to_parquet("parts", partition_cols=["day", "brand"])
    ltr("train", "--data=parts", "--out=run", set=[*QUICK, "train.epochs=1", "data.split_time=day"])
    ltr("sample", "--max-docs=99", "--data=parts", "--out=copy.csv")
    copy = pd.read_csv("copy.csv").set_index("item_id").loc[shop.item_id]
    assert copy[["day", "brand"]].to_numpy().tolist() == shop[["day", "brand"]].to_numpy().tolist()
    assert read("parts").table.schema.names("categorical") == ["brand"]
    scores = []
    for name in ("parts", "flat.parquet"):
        ltr("predict", "--checkpoint=run", "--data", name, "--out=s.csv", "--overwrite")
        scores.append(pd.read_csv("s.csv").sort_values("doc").score)
    np.testing.assert_allclose(*scores, atol=1e-5)


def test_a_folder_gives_all_its_shards_and_nothing_else():
    write("lr=1/all/split=train/device=ios%20x/part-0.csv", FRAME[:2].to_csv(index=False))
    Path("elsewhere").mkdir()
    FRAME[2:].to_csv("elsewhere/license_plates.zip", index=False)
    Path("lr=1/all/split=train/device=web").symlink_to(Path("elsewhere").resolve())
    write("lr=1/all/part-2.csv", ""), write("lr=1/all/manifest.json", '{"files": 2}')
    data = read("lr=1/all")
    assert_is_frame(data)
    categories = {name: values.tolist() for name, _, values in data.table.columns() if values is not None}
    assert categories["device"] == ["ios x", "web"] and "lr" not in data.table.schema.columns
    write("lr=1/all/odd.txt", "1 qid:1 1:1\n")
    with pytest.raises(InputError, match=r"odd\.txt: its format"):
        read("lr=1/all")
    Path("elsewhere/loop").symlink_to(Path("elsewhere").resolve())
    with pytest.raises(InputError, match="links to a folder that holds it"):
        read("lr=1/all")


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)


SAVERS = {
    "a.xlsx": lambda path: workbook(path, notes=pd.DataFrame({"about": ["x"]}), data=FRAME),
    "pandas.feather": FRAME.to_feather,
    "polars.arrow": pl.from_pandas(FRAME).cast({"qid": pl.Categorical}).write_ipc,
    "stream.arrow": pl.from_pandas(FRAME).write_ipc_stream,
    "a.csv.zip": FRAME.to_csv,
    "a.zip": FRAME.to_csv,
    "default.json": FRAME.to_json,
    "pretty.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    **{f"{o}.json": lambda path, o=o: FRAME.to_json(path, orient=o) for o in ("index", "split", "table")},
}


@pytest.mark.parametrize("name", SAVERS)
def test_other_formats_read_as_the_csv(ltr, name):
    SAVERS[name](name)
    assert_is_frame(read(name))
    ltr(*SAMPLE, "--data", name, "--out=copy.csv.zip")
    assert zipfile.ZipFile("copy.csv.zip").namelist() == ["copy.csv"]
    assert_is_frame(read("copy.csv.zip"))
    with pytest.raises(InputError, match=f"cut-{name}"):
        read(write(f"cut-{name}", Path(name).read_bytes()[:-30]))


def test_a_second_table_is_not_passed_over():
    workbook("a.xlsx", march=FRAME, april=FRAME)
    with pytest.raises(InputError, match="'march', 'april' each hold a table"):
        read("a.xlsx")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", CSV), archive.writestr("b.csv", CSV)
    with pytest.raises(InputError, match="holds 2 files"):
        read("a.zip")


def test_a_workbook_keeps_small_numbers_beside_text():
    workbook("a.xlsx", data=FRAME.assign(x=[1e-12, "0.5", 0, 4]))
    np.testing.assert_allclose(read("a.xlsx").table.features.ravel(), [1e-12, 0.5, 0, 4])


def test_a_workbook_names_the_row_of_a_bad_cell():
    workbook("a.xlsx", data=FRAME.assign(x=[1, 2, "abc", 4]))
    with pytest.raises(InputError, match="row 6: 'abc'"):
        read("a.xlsx")


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_uuid_ids_are_text(kind):
    ids = [uuid.UUID(int=number << 120) for number in (200, 200, 201)]
    column = pa.array([each.bytes for each in ids], pa.binary(16)).cast(kind)
    pyarrow.parquet.write_table(pa.table({"qid": column, "label": [1, 0, 1], "x": [1, 2, 3]}), "a.parquet")
    assert read("a.parquet").queries.tolist() == [str(ids[0]), str(ids[2])]


def test_a_model_scores_text_in_another_encoding(ltr):
    write("a.csv", CSV), write("b.csv", CSV.encode("utf-16"))
    ltr("train", "--data=a.csv", "--out=run", set=[*QUICK, "data.valid_fraction=0"])
    for name, encoding in (("a", "UTF8"), ("b", "utf-16")):
        files = "--checkpoint=run", f"--data={name}.csv", f"--set=data.encoding={encoding}"
        ltr("predict", *files, f"--out={name}.tsv")
        assert ltr("eval", *files, "--json").json["queries"] == 2
    assert Path("a.tsv").read_bytes() == Path("b.tsv").read_bytes()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.jsonl", "a.json"])
def test_text_in_another_encoding_names_its_setting(name, encoding):
    lines = name.endswith("l")
    text = FRAME.to_json(orient="records", lines=lines, force_ascii=False) if "json" in name else CSV
    write(name, text.encode(encoding))
    with pytest.raises(InputError, match=r"data\.encoding=cp1252"):
        read(name)
    assert_is_frame(read(name, encoding=encoding))
    for wrong in ("ascii", "no-such"):
        with pytest.raises(InputError, match=r"data\.encoding"):
            read(name, encoding=wrong)


@pytest.mark.parametrize("name", ["a.jsonl", "mixed.jsonl", "a.parquet", "a.feather"])
def test_list_cells_are_sampled_as_json_arrays(ltr, name):
    lists = {"tags": [["é", 'a "b"'], [], ["2025-01-01"], ["c"]], "vector": [[0.5, 1.0]] * 4}
    frame = FRAME.assign(**lists)
    if "json" in name:
        text = frame.to_json(orient="records", lines=True)
        write(name, text.replace('"x":0.5', '"x":"0.5"') if "mixed" in name else text)
    else:
        getattr(pl.from_pandas(frame), "write_parquet" if "parquet" in name else "write_ipc")(name)
    ltr(*SAMPLE, "--data", name, "--out=copy.csv")
    ltr(*SAMPLE, "--data", name, "--out=copy.parquet")
    assert pd.read_csv("copy.csv")[list(lists)].map(json.loads).to_dict("list") == lists
    assert pyarrow.parquet.read_table("copy.parquet", columns=list(lists)).to_pydict() == lists


def test_written_ids_stay_text():
    write_table(Path("a.csv"), "qid", ["a\rb", "+A1", "-A1", "@a", "-12"], {"label": np.ones(5)})
    rows = csv.reader(io.StringIO(Path("a.csv").read_bytes().decode(), newline=""))
    assert [row[0] for row in rows] == ["qid", "a\rb", "'+A1", "'-A1", "'@a", "-12"]
    assert read("a.csv").queries.tolist() == ["a\rb", "+A1", "-A1", "@a", "-12"]


def test_lightgbm_side_files_are_used_and_sampled(ltr):
    write("a.train", "1 1:1\n0 1:2\n0 1:3\n1 1:4\n0 1:5\n"), write("a.train.query", "3\n2\n")
    write("a.train.weight", "10\n10\n10\n1\n1\n"), write("a.train.position", "0\n1\n2\n3\n4\n")
    data = read("a.train")
    assert data.weights.tolist() == [10, 1] and data.feedback.biased_positions.tolist() == [0, 1, 2, 3, 4]
    ltr("sample", "--max-docs=2", "--data=a.train", "--out=b.train")
    copy = read("b.train")
    assert copy.weights.tolist() == [10, 1]
    assert (copy.feedback.positions + 1).tolist() == copy.table.features.ravel().tolist()
    write("a.train.weight", "10\n10\n10\n1\n2\n")
    with pytest.raises(InputError, match=r"a\.train\.weight: the weight varies within query '2'"):
        read("a.train")


def test_document_ids_in_comments():
    comments = ["docno=p", " docno = p x", "DocID:p", "doc_id=p", "id=p", "q=1 docid=p", "p id=3", "p doc"]
    data = read(write("a.txt", "".join(f"1 qid:{at} 1:1 #{each}\n" for at, each in enumerate(comments))))
    assert set(data.table.doc_ids(data.rows).tolist()) == {"p"}


def test_letor_features_are_matched_by_name(ltr):
    request = Request(read(write("a.txt", "# 1: a\n# 2: b\n1 qid:1 1:10 2:20\n")).table.schema)
    for text in ("# 1: B\n# 2: a\n1 qid:2 1:20 2:10\n", "# 0:a 1:b\n1 qid:2 0:10 1:20\n"):
        assert read(write("b.txt", text), request=request).table.features.tolist() == [[10, 20]]
        assert read("a.txt", "b.txt").table.features.tolist() == [[10, 20]] * 2
    assert "Sample each alone" in ltr(*SAMPLE, "--data=a.txt", "--data=b.txt", "--out=s.txt", code=2).err
    with pytest.raises(InputError, match="its header lacks 'b'"):
        read(write("c.txt", "# 1:a 2:c\n1 qid:1 1:1 2:2\n"), request=request)


RUN = "1 Q0 a 1 3.0 sys\n1 Q0 b 2 2.0 sys\n1 Q0 c 3 1.0 sys\n"
QRELS = "1 0 a 1\n1 0 z 1\n"


@pytest.mark.parametrize(
    ("ranking", "qrels"),
    [
        (RUN, QRELS),
        (RUN, "# by hand\n1 0 a 1 # sure\n# added after review\n1 0 z 1\n"),
        (RUN, "query-id\tcorpus-id\tscore\n1\ta\t1\n1\tz\t1\n"),
        ("# mine\n" + RUN.replace("sys", "my first system"), QRELS),
        ("1\ta\t1\n1\tb\t2\n1\tc\t3\n", QRELS),
        ("1\ta\t3\n1\tb\t2\n1\tc\t1\n", QRELS),
        ("1 b 0.5\n1 a 0.7\n", QRELS),
        ("query doc rank\n1 b 2\n1 c 3\n1 a 1\n", QRELS),
        ("query,doc,score,rank\n1,b,2,2\n1,a,3,1\n", QRELS),
    ],
)
def test_a_run_and_qrels_need_no_data(ltr, ranking, qrels):
    files = "--scores", write("run.tsv", ranking), "--qrels", write("qrels", qrels)
    metrics = ltr("eval", *files, "--metric=mrr", "--metric=map", "--json").json["metrics"]
    assert metrics == {"mrr": 1, "map": 0.5}


def test_a_doubtful_run_is_refused(ltr):
    files = "--scores", write("run.tsv", "1 b 2\n1 c 3\n1 a 1\n"), "--qrels", write("qrels", QRELS)
    assert "ranks or scores" in ltr("eval", *files, code=2).err
    assert "Pass --data" in ltr("eval", *files[:2], code=2).err


@pytest.mark.parametrize("name", ["s.csv", "s.tsv", "s.parquet"])
def test_predictions_are_matched_to_rows_by_id(ltr, run, name):
    for out in (name, "s.txt"):
        ltr("predict", "--checkpoint", run, "--data", TEST, "--out", out)
    lines, expected = TEST.read_text().splitlines(keepends=True), numbers_in("s.txt")
    expected = expected[-len(rows := [line for line in lines if "qid" in line]) :]
    np.testing.assert_allclose(read_scores(Path(name), read(TEST)), expected, 1e-6)
    backwards = read(write("backwards.txt", "".join(rows[::-1])))
    np.testing.assert_allclose(read_scores(Path(name), backwards), expected[::-1], 1e-6)
    with pytest.raises(InputError, match="no score for document 'new'"):
        read_scores(Path(name), read(write("other.txt", "1 qid:221 1:1 # new\n")))


def test_no_output_replaces_an_input(ltr, run):
    shutil.copytree(run, "run")
    write("a.csv", CSV), write("pairs.csv", "qid,winner,loser\na,007,é\n"), write("shards/a.csv", CSV)
    write("a.txt", "1 1:1\n0 1:2\n"), write("a.txt.query", "2\n"), write("labels.txt", "0\n1\n")
    shutil.copy("run/model.safetensors", "model.onnx")
    evaluate = "eval", "--data=a.csv", "--score-column=x"
    for command in [
        (*evaluate, "--set=data.preferences=pairs.csv", "--per-query=pairs.csv"),
        (*evaluate, "--set=data.label_file=labels.txt", "--per-query=labels.txt"),
        ("eval", "--data=a.txt", "--checkpoint=run", "--per-query=a.txt.query"),
        ("eval", "--data=a.txt", "--checkpoint=run", "--per-query=run/config.yaml"),
        (
            "predict",
            "--data=a.txt",
            "--checkpoint=run",
            "--set=data.label_file=labels.txt",
            "--out=labels.txt",
        ),
        (*SAMPLE, "--data=a.txt", "--out=a.txt.query"),
        (*SAMPLE, "--data=shards", "--out=shards/new.csv"),
        ("export", "--checkpoint=model.onnx", "--out=model.onnx"),
    ]:
        assert "an input of this command" in ltr(*command, "--overwrite", code=2).err
