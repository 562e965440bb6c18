import sys

import pytest

from tests.examples import QUICK, TEST, TRAIN, log_of
from tests.probes import fit, full_disk_after_one_epoch


def scalars(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(f"{folder}/tensorboard").Reload().Scalars


def test_both_stores_have_the_whole_of_a_resumed_run(ltr, monkeypatch, tmp_path):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    with full_disk_after_one_epoch("run"):
        ltr(
            "train",
            "--data",
            TRAIN,
            "--test",
            TEST,
            "--out=run",
            set=[*QUICK, "train.log_to=[tensorboard,mlflow]"],
            code=1,
        )
    test = ltr("train", "--out=run", "--resume", "--json").json["test"]["metrics"]["ndcg@10"]
    client = mlflow.MlflowClient()
    (stored,) = client.search_runs(["0"])
    for points in (scalars("run")("ndcg@10"), client.get_metric_history(stored.info.run_id, "ndcg_at_10")):
        assert [each.step for each in points] == [1, 2, 3]
        assert [each.value for each in points] == pytest.approx([each["ndcg@10"] for each in log_of("run")])
    assert (
        scalars("run")("test/ndcg@10")[0].value
        == pytest.approx(test)
        == stored.data.metrics["test/ndcg_at_10"]
    )
    assert stored.data.params["train.lr"] == "0.02" and stored.info.status == "FINISHED"


def test_the_api_logs_too_and_a_missing_extra_is_named(ltr, monkeypatch, tmp_path):
    ranker = fit(train={"log_to": "tensorboard"})
    (folder,) = tmp_path.glob("runs/fit-*")
    assert scalars(folder)("loss")[0].value == pytest.approx(ranker.history_[0]["loss"])
    assert "single runs" in ltr("compare", "--data", TRAIN, set=["train.log_to=mlflow"], code=2).err
    monkeypatch.setitem(sys.modules, "mlflow", None)
    assert "[mlflow]" in ltr("train", "--data", TRAIN, set=["train.log_to=mlflow"], code=2).err
