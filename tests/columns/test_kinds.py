"""A table with every kind of column, in each format and through each command."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest

from ltr import InputError, Ranker
from tests.conftest import exit_code
from tests.examples import ROOT, log_of, numbers_in, read
from tests.probes import full_disk_after_one_epoch
from tests.tiny_transformers import save, sentence_files

SHORT = ["train.epochs=2", "train.batch_size=32", "model.members=2", "train.precision=fp32"]
KINDS = {"query": "text", "title": "text", "user_id": "categorical", "product_id": "categorical"}
KINDS |= {"tags": "tags", "listed": "times", "asked": "vectors", "found": "vectors", "price": "numeric"}


def every_kind():
    rows, random = pd.read_csv(ROOT / "data/products.csv")[:2400], np.random.default_rng(0)
    asked = random.normal(size=(300, 6)).repeat(8, 0).round(2)
    found = (asked * rows.grade.to_numpy()[:, None] / 9 + random.normal(size=asked.shape)).round(2)
    rows = rows.assign(asked=asked.tolist(), found=found.tolist(), price=random.random(2400).round(2))
    rows = rows.assign(tags=rows.tags.str.split("|"), listed=pd.to_datetime(rows.listed))
    for start, name in enumerate(["title", "tags", "listed", "found", "price"]):
        rows.loc[start::17, name] = None
    return rows


ROWS = every_kind()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    ROWS.to_parquet(data := folder / "rows.parquet")
    assert (
        exit_code(["train", "--data", data, "--out", folder / "run", *(f"--set={each}" for each in SHORT)])
        == 0
    )
    return folder / "run", data


def test_every_format_gives_the_same_kinds_and_scores(ltr, trained):
    run, data = trained
    ROWS.to_csv("python.csv", index=False)
    ROWS.assign(tags=ROWS.tags.str.join("|")).to_csv("bars.csv", index=False, date_format="%Y/%m/%d")
    ROWS.to_json("rows.jsonl", orient="records", lines=True, date_format="iso")
    pd.read_parquet(data).to_csv("numpy.csv", index=False)
    ranker = pickle.loads(pickle.dumps(Ranker.load(run)))
    expected = ranker.predict(ROWS)
    np.testing.assert_allclose(ranker.predict(pl.read_parquet(data)), expected, atol=1e-5)
    np.testing.assert_allclose(ranker.predict(ROWS[8:16]), expected[8:16], atol=1e-5)
    for path in (data, "python.csv", "bars.csv", "rows.jsonl", "numpy.csv"):
        assert read(path).table.schema.columns == KINDS, path
        ltr("predict", "--checkpoint", run, "--data", path, "--out=scores.txt", "--overwrite")
        np.testing.assert_allclose(numbers_in("scores.txt"), expected, atol=1e-5, err_msg=str(path))


@pytest.mark.parametrize(
    ("kind", "cells"),
    [("text", ["a", "b"]), ("tags", ["a", "b"]), ("vectors", ["[1, 2]", "[3, 4]"]), ("times", [1, 2])],
)
def test_a_kind_can_be_declared(kind, cells):
    pd.DataFrame({"qid": np.arange(40) // 2, "label": [0, 1] * 20, "z": cells * 20}).to_csv(
        "a.csv", index=False
    )
    assert read("a.csv").table.schema.columns["z"] != kind
    assert read("a.csv", **{kind: ["z"]}).table.schema.columns["z"] == kind


def test_a_ragged_vector_is_an_error_with_its_row():
    rows = ROWS.copy()
    rows.at[99, "found"] = [0.5, 0.5]
    rows.to_csv("a.csv", index=False)
    with pytest.raises(InputError, match=r"a\.csv:101: .*'found'"):
        read("a.csv")


def padded(cells, filler, dtype):
    width = max(1, *map(len, cells))
    return np.array([[*cell, *[filler] * (width - len(cell))] for cell in cells], dtype)


def exported(ltr, run, *options):
    ltr("export", "--checkpoint", run, "--out=model.onnx", *options)
    session = onnxruntime.InferenceSession("model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    return session, {key: json.loads(value) for key, value in metadata.items()}


def test_onnx_takes_integer_ids(ltr, trained):
    settings = [*SHORT, "data.features=[price,product_id,tags]", "model.records=false"]
    ltr("train", "--data", trained[1], "--out=run", set=settings)
    (session, about), docs = exported(ltr, "run", "--integer-ids"), ROWS[8:16]
    products, tags = (["", *about["vocabularies"][name]] for name in ("product_id", "tags"))
    inputs = {"features": docs[["price"]].to_numpy("f4")}
    inputs["categories"] = np.array([[products.index(each)] for each in docs.product_id])
    inputs["tags_0"] = padded([list(map(tags.index, cell)) for cell in docs.tags], 0, "i8")
    np.testing.assert_allclose(session.run(None, inputs)[0], Ranker.load("run").predict(docs), atol=1e-4)


def test_the_documented_server_scores_raw_values(ltr, trained):
    files = sentence_files({"include_prompt": False}, prompts={"query": "query "})
    pretrained = f"model.pretrained=[{save('cross', True)},{save('sentence', False, files)}]"
    ltr(
        "train",
        "--data",
        trained[1],
        "--out=run",
        set=[*SHORT, "train.epochs=1", pretrained, "model.finetune=true"],
    )
    ltr("export", "--checkpoint=run", "--out=model.onnx")
    rows = ROWS[:64].copy()
    rows.loc[5::9, ["title", "product_id"]] = "Ein völlig neuer 桌子 " * 20, "unseen"
    rows.at[6, "tags"] = ["un", "seen", "first", "modern"]
    server = {}
    exec((ROOT / "docs/serving.md").read_text().split("```python\n")[1].partition("request = ")[0], server)
    plain = rows.astype(object).where(rows.notna(), None)
    scores = [server["score"](docs.to_dict("records")) for _, docs in plain.groupby("query_id", sort=False)]
    np.testing.assert_allclose(np.concatenate(scores), Ranker.load("run").predict(rows), atol=1e-4)


def test_it_resumes_to_the_unbroken_run(ltr, trained):
    with full_disk_after_one_epoch("run"):
        ltr("train", "--data", trained[1], "--out=run", set=SHORT, code=1)
    ltr("train", "--out=run", "--resume")
    assert log_of("run") == log_of(trained[0])


def test_the_other_commands(ltr, trained):
    run, data = trained
    assert ltr("inspect", "--data", data, "--json").json["kinds"]["vectors"] == ["asked", "found"]
    ltr("report", "--run", run, "--out=report.html")
    assert set(pd.read_csv("report.importance.csv").feature) == set(KINDS)
    ltr("sample", "--data", data, "--out=short.parquet", "--max-docs=4")
    assert read("short.parquet").table.schema.columns == KINDS
    ltr(
        "train", "--data=short.parquet", "--out=next", set=[f"train.init={run}", "train.refit=true", SHORT[0]]
    )
    assert ltr("eval", "--checkpoint=next", "--data", data, "--json").json["metrics"]["ndcg@10"] > 0.9
    ltr("tune", "--data", data, "--trials=2", "--out=tuned", set=SHORT)
    assert Path("tuned/best.yaml").exists()


def test_trees_get_the_derived_features(ltr, trained):
    only_text = [*SHORT, "data.features=[query,title]"]
    results = ltr(
        "compare", "--data", trained[1], "--folds=2", "--baseline=lightgbm", "--json", set=only_text
    )
    network, trees = (each["metrics"]["ndcg@10"] for each in results.json["results"])
    assert trees > 0.85 and trees > network - 0.03


def test_lists_with_vectors_on_both_sides_are_refused(ltr, trained):
    ROWS[:80].to_parquet("valid.parquet")
    assert "the same lists" in ltr("train", "--data", trained[1], "--valid=valid.parquet", code=2).err
