import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from ltr import export
from tests.examples import QUICK, ROOT, SHOP, numbers_in, write


@pytest.mark.parametrize(
    "model",
    [
        "{hidden: [], transform: standard}",
        "{hidden: [8, 8], members: 3, relative: true, frequencies: [1, 2], activation: silu}",
        "{hidden: [8], transform: log, type: attention, members: 2}",
    ],
)
def test_onnx_scores_raw_rows_as_predict_does(ltr, model):
    ltr("train", "--data", SHOP, "--out=run", set=[*QUICK, f"model={model}", "data.ignore=day"])
    ltr("export", "--checkpoint=run", "--out=model.onnx")
    assert str(ROOT).encode() not in Path("model.onnx").read_bytes()
    session = onnxruntime.InferenceSession("model.onnx")
    about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    rows = pd.read_csv(SHOP)[:1001].assign(query_id=[1] + [2] * 1000)
    rows.loc[::7, ["brand", "price", "match"]] = "never seen", np.nan, np.inf
    rows.to_csv("a.csv")
    ltr("predict", "--checkpoint=run", "--data=a.csv", "--out=scores.txt")
    scores = []
    for _, docs in rows.groupby("query_id"):
        inputs = {"features": docs[about["features"]].to_numpy("f4")}
        scores += session.run(["score"], inputs | {"categories": docs[about["categorical"]].to_numpy(object)})
    np.testing.assert_allclose(np.concatenate(scores), numbers_in("scores.txt"), atol=1e-4)


def test_letor_columns_keep_their_places_and_a_mismatch_writes_nothing(ltr, monkeypatch):
    data = write(
        "a.txt", "".join(f"{row % 3} qid:{row // 6} 0:{row % 5} 1:7 3:{row % 7}\n" for row in range(60))
    )
    ltr("train", "--data", data, "--out=run", set=QUICK)
    ltr("export", "--checkpoint=run", "--out=model.onnx")
    ltr("predict", "--checkpoint=run", "--data", data, "--out=scores.txt")
    (scores,) = onnxruntime.InferenceSession("model.onnx").run(None, {"features": np.float32([[1, 7, 0, 1]])})
    assert scores == pytest.approx(numbers_in("scores.txt")[1:2], abs=1e-5)

    score = export.Scorer.score
    monkeypatch.setattr(export.Scorer, "score", lambda *arguments: score(*arguments) + 2e-4)
    assert "was not written" in ltr("export", "--checkpoint=run", "--out=wrong.onnx", code=1).err
    assert not Path("wrong.onnx").exists()
