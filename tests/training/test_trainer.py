"""What training does, as seen through the log, the scores and an own loss."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from ltr import InputError, Ranker
from tests.examples import log_of, write
from tests.probes import (
    EVERY_LOSS,
    FROZEN,
    FULL_BATCH,
    LINEAR,
    NOISELESS,
    SMALL,
    TRAIN_ROWS,
    VALID_ROWS,
    assert_same_training,
    curve,
    differ,
    fit,
    lists_of,
    predict,
    seen,
    watch,
    with_an_order,
)

# 40 lists of unlike lengths.
RAGGED = with_an_order(TRAIN_ROWS).loc[lambda rows: rows.qid.isin(rows.qid.unique()[:40])]


def ndcg(ranker, rows=VALID_ROWS):
    return ranker.score(rows, "label", qid="qid")


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_every_loss_learns_with_supcon_and_sampling(loss):
    loss = loss | {"supcon": {"weight": 0.05}}
    ranker = fit(TRAIN_ROWS, loss=loss, sampling={"max_docs": 12}, train={"epochs": 2, "batch_size": 32})
    assert ndcg(ranker) > 0.8  # Constant scores give 0.5.
    assert ranker.history_[-1]["supcon"] > 0


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_accumulation_gives_the_large_batch_with_its_short_last_one(loss):
    large, accumulated = (
        fit(
            RAGGED,
            model=NOISELESS | {"type": "attention", "members": 2},
            loss=loss | {"supcon": {"scope": "query"}},
            sampling={"max_docs": 12},
            train={"lr": 0.003} | batches,
        )
        for batches in ({"batch_size": 15}, {"batch_size": 5, "accumulate": 3})
    )
    assert curve(large, "step") == [3]
    assert_same_training(large, accumulated, RAGGED)


def test_a_batch_of_over_16384_rows_is_cut_without_changing_the_update():
    random = np.random.default_rng(0)
    rows = lists_of([random.integers(3, size=size) for size in [900, *random.integers(100, 200, 120)]])
    rows.x += rows.label
    model = NOISELESS | {"type": "attention", "hidden": [8], "attention": {"width": 8}}
    cut, calls = watch(rows, model=model, train=FULL_BATCH)
    assert max(call.mask.sum() for call in calls) <= 16_384 < len(seen(calls, "labels")) == len(rows)
    unpadded, _ = watch(rows, model=model, train={"batch_size": 1, "accumulate": 121})
    assert_same_training(cut, unpadded, rows[:2000])


def test_one_huge_list_does_not_widen_the_others():
    rows = lists_of([np.arange(size) % 2 for size in (10_000, *[5] * 30)])
    _, calls = watch(rows, sampling={"max_docs": None}, train=FULL_BATCH)
    assert sum(call.mask.numel() for call in calls) == len(rows)


def test_a_mix_is_the_weighted_sum():
    # With one weight to learn and both losses pulling it one way, the gradients' norms add up too.
    one, other, mix = (
        fit(SMALL[["qid", "label", "match"]], model=LINEAR, loss=loss, train=FULL_BATCH).history_[0]
        for loss in ("listnet", "ranknet", ["listnet", {"name": "ranknet", "weight": 0.5}])
    )
    for key in ("loss", "grad_norm"):
        assert mix[key] == pytest.approx(one[key] + 0.5 * other[key], rel=1e-4)


def test_a_weight_of_two_counts_a_list_twice():
    # Each list has the same values of the feature, so a copy of one leaves the transform as it is.
    rows = SMALL[["qid", "label"]].assign(x=SMALL.index % 2)
    heavy = rows.qid.isin(rows.qid.unique()[:8])
    doubled = pd.concat([rows, rows[heavy].assign(qid=rows.qid + "again")])
    weighted, repeated, plain = (
        fit(each, model=NOISELESS, train=FULL_BATCH | {"epochs": 2, "lr": 0.003})
        for each in (rows.assign(query_weight=1 + heavy), doubled, rows)
    )
    assert_same_training(weighted, repeated, rows)
    assert curve(weighted, "grad_norm") != pytest.approx(curve(plain, "grad_norm"), rel=0.01)


@pytest.mark.parametrize("scope", ["query", "batch", "memory"])
def test_supcon_is_minimised_in_every_scope(scope):
    idle, active = (
        fit(
            RAGGED,
            model=NOISELESS,
            loss={
                "supcon": {"scope": scope, "weight": weight} | ({"memory": 64} if scope == "memory" else {})
            },
            train={"epochs": 4, "batch_size": 8, "lr": 0.005},
        ).history_[-1]["supcon"]
        for weight in (1e-15, 1)
    )
    assert 0 < active < idle - 0.01


def test_supcon_without_partners_is_warned_of(caplog):
    fit(SMALL.assign(label=SMALL.index / 1000), loss={"supcon": {}})
    assert "no SupCon anchor had a positive" in caplog.text


def test_the_seed_decides_the_model():
    first, again, other = (
        predict(fit(loss="listmle", sampling={"max_docs": 4}, train={"seed": seed})) for seed in (1, 1, 2)
    )
    assert (first == again).all() and differ(first, other)


def test_bfloat16_learns_and_scores_in_float32():
    ranker = fit(TRAIN_ROWS, model={"members": 2}, train={"precision": "bf16"})
    scores = predict(ranker, VALID_ROWS)
    assert ndcg(ranker) > 0.8 and len(set(scores)) > 0.99 * len(scores)


def test_it_stops_early_and_keeps_the_best_epoch():
    backwards = VALID_ROWS.assign(label=3 - VALID_ROWS.label)
    ranker = fit(RAGGED, backwards, train={"epochs": 30, "patience": 2, "lr": 0.002})
    results = curve(ranker, "ndcg@10")
    assert len(results) == np.argmax(results) + 1 + 2 < 30
    assert ndcg(ranker, backwards) == max(results) > results[-1]


def test_constant_scores_are_a_collapse(caplog):
    rows = lists_of([[0, 1, 2]] * 20, x=lambda rows: rows.qid)
    assert curve(fit(SMALL, SMALL), "collapsed") == [False] and "Collapse" not in caplog.text
    assert curve(fit(rows, rows), "collapsed") == [True] and "Collapse in epoch 1" in caplog.text


def resolved(ltr, lists, *settings):
    """The config.yaml of a run on so many lists."""
    data = write("a.csv", lists_of([[0, 1]] * lists).to_csv(index=False))
    ltr("train", "--data", data, "--out=run", set=["data.valid_fraction=0", *settings])
    return yaml.safe_load(Path("run/config.yaml").read_text())


def subset(section, expected):
    return {key: section[key] for key in expected}


def test_defaults_for_few_lists(ltr):
    config = resolved(ltr, 8)
    model = {"members": 8, "dropout": 0.2, "activation": "relu", "frequencies": [], "relative": False}
    assert subset(config["model"], model) == model and config["model"]["noise"] == 0.7
    train = {"batch_size": 4, "epochs": 30, "warmup_steps": 6}
    assert subset(config["train"], train) == train and log_of("run")[-1]["step"] == 60
    assert subset(config["loss"], ["name", "target"]) == {"name": "listnet", "target": "ndcg"}


def test_defaults_for_many_lists(ltr):
    config = resolved(ltr, 2500, "train.epochs=1")
    model = {"members": 2, "dropout": 0.1, "activation": "silu", "frequencies": [1, 2], "relative": True}
    assert subset(config["model"], model) == model and config["model"]["noise"] == 14 / 50
    train = {"batch_size": 128, "lr": 0.006, "epochs": 1, "warmup_steps": 2, "patience": 3, "min_gain": 0.001}
    assert subset(config["train"], train) == train and log_of("run")[-1]["step"] == 20


def test_defaults_never_replace_a_written_setting(ltr):
    written = "model.hidden=[9]", "model.noise=0", "loss=listnet", "train.batch_size=700", "train.epochs=1"
    config = resolved(ltr, 2500, *written)
    model = {"hidden": [9], "members": 1, "relative": False, "noise": 0, "dropout": 0}
    assert subset(config["model"], model) == model
    assert (
        config["train"]["batch_size"] == 700
        and config["train"]["lr"] == 0.003
        and config["loss"]["target"] == "softmax"
    )


def test_each_epoch_shuffles_the_lists_anew():
    rows = lists_of([[0, top] for top in range(1, 17)])
    _, calls = watch(rows, train=FROZEN | {"epochs": 2, "batch_size": 1})
    first, second = np.reshape([int(call.labels.max()) for call in calls], (2, 16)).tolist()
    assert first != second and sorted(first) == sorted(second) == list(range(1, 17))


def test_a_missing_gpu_is_an_input_error():
    with pytest.raises(InputError, match="finds no cuda:99"):
        Ranker(train={"device": "cuda:99"}).fit(SMALL, "label", qid="qid")


@pytest.mark.parametrize(("min_gain", "epochs"), [(0, 7), (0.01, 6), (0.1, 3)])
def test_a_flat_validation_ends_the_training(min_gain, epochs):
    """Gains too small on their own add up, so a steady climb goes on."""
    results = iter([0.5, 0.506, 0.512, 0.53, 0.531, 0.52, 0.52, 0.9])
    latest = {}

    def scripted(labels, scores):
        if (key := scores.tobytes()) not in latest:
            latest[key] = next(results)
        return latest[key]

    ranker = fit(
        SMALL, SMALL[:8], metrics=[scripted], train={"epochs": 8, "patience": 2, "min_gain": min_gain}
    )
    assert len(ranker.history_) == epochs
