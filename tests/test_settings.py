"""Each setting of docs/config.md has a case here that fails if the setting is ignored."""

import math
import re
from functools import cache
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
import torch

from ltr import InputError, Ranker, RunError, evaluate, losses
from tests.examples import ROOT, TEST, TRAIN, VALID, write
from tests.probes import (
    FROZEN,
    FULL_BATCH,
    LINEAR,
    LOSSES,
    NOISELESS,
    RECORDED,
    SHOP_ROWS,
    SMALL,
    VALID_ROWS,
    curve,
    differ,
    fit,
    lists_of,
    predict,
    recording,
    seen,
    watch,
)

ELSEWHERE = {
    "data.encoding": "faults/test_files.py::test_text_in_another_encoding_names_its_setting",
    "data.shared_ids": "faults/test_roles.py::test_files_that_number_their_own_queries",
    "data.allow_overlap": "faults/test_roles.py::test_lists_on_both_sides_are_refused",
    "model.mute": "columns/test_ids.py::test_many_ids_are_embedded_only_when_not_muted",
    "model.records": "columns/test_ids.py::test_a_record_carries_an_items_appeal_to_new_lists",
    "model.adaptive_noise": "columns/test_defaults.py::test_noise_spares_a_strong_feature",
    "data.query_text": "columns/test_text.py::test_the_query_text_can_be_named_or_turned_off",
    **dict.fromkeys(
        ["data.text", "data.tags", "data.vectors", "data.times"],
        "columns/test_kinds.py::test_a_kind_can_be_declared",
    ),
    "model.pretrained": "models/test_pretrained.py::test_frozen_outputs_are_features",
    "model.finetune": "models/test_finetune.py::test_finetuning_learns_what_only_the_text_tells",
    "train.finetune_lr": "models/test_finetune.py::test_the_cross_encoder_has_its_own_rate",
    "model.monotone": "models/test_monotone.py::test_a_better_value_never_lowers_a_score_or_a_rank",
    "data.gain": "training/test_outcomes.py::test_amounts_have_a_linear_gain_unless_told",
    "model.options": "test_own_parts.py::test_an_own_backbone_trains_resumes_compares_and_exports",
    "train.log_to": "training/test_tracking.py::test_both_stores_have_the_whole_of_a_resumed_run",
    "train.min_gain": "training/test_trainer.py::test_a_flat_validation_ends_the_training",
    "train.device": "training/test_trainer.py::test_a_missing_gpu_is_an_input_error",
    "loss.plus": "training/test_trainer.py::test_a_mix_is_the_weighted_sum",
}
COVERED = set()


def covers(*settings):
    """Names the settings that a test holds to their effect. A loss's own are `listnet.target` and so on."""
    COVERED.update(settings)
    return lambda test: test


def documented():
    for section in (ROOT / "docs/config.md").read_text().split("\n## ")[1:]:
        names = re.findall(r"`([\w.]+)`", section.partition("\n")[0])
        for key in re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE):
            yield from [f"{name}.{key}" for name in names[1:] or names] or [key]


def test_every_documented_setting_has_a_case():
    assert set(documented()) == COVERED | set(ELSEWHERE)
    for place in ELSEWHERE.values():
        file, name = place.split("::")
        assert f"\ndef {name}(" in (ROOT / "tests" / file).read_text()


# A linear model scores these -w and w, so its one weight can be read from its scores.
PAIRS = lists_of([[0, 1]] * 4, x=[-1.0, 1.0] * 4)


def constant_pull(scores, labels, mask):
    """Its gradient never changes, so Adam raises the weight by exactly the rate of each update."""
    return (scores * (1 - 2 * labels)).sum(1)


PULL = f"{__name__}:constant_pull"


# Top level


@covers("metrics")
@pytest.mark.parametrize(("metrics", "best"), [(["ndcg@1", "recall@3"], 2), (["recall@3", "ndcg@1"], 1)])
def test_the_metrics_are_logged_and_the_first_picks_the_best_epoch(metrics, best):
    # The one weight turns positive in epoch 2, which raises NDCG@1 on this list and lowers recall.
    valid = lists_of([[0, 1, 1, 0, 0, 0, 1]], x=np.linspace(-1, 1, 7))
    train = {"averaging": 0, "warmup_steps": 0, "schedule": "constant"}
    fit(PAIRS.assign(x=-PAIRS.x), model=LINEAR, train=train | {"lr": 10}).save("backwards.safetensors")
    train |= {"init": "backwards.safetensors", "lr": 7.5, "epochs": 2}
    ranker = fit(PAIRS, valid, loss=PULL, metrics=metrics, train=train)
    assert curve(ranker, "ndcg@1") == [0, 1] and curve(ranker, "recall@3") == pytest.approx([2 / 3, 1 / 3])
    assert curve(ranker, "best") == [True, best == 2] and "ndcg@10" not in ranker.history_[0]
    assert ranker.score(valid, "label", qid="qid") == curve(ranker, metrics[0])[best - 1]


@covers("convention")
def test_validation_follows_the_convention():
    ranker = fit(VALID_ROWS[:200], VALID_ROWS, convention="sklearn")
    linear, exponential = (
        evaluate(VALID_ROWS.label, predict(ranker, VALID_ROWS), qid=VALID_ROWS.qid, convention=name)
        for name in ("sklearn", "default")
    )
    assert ranker.history_[0]["ndcg@10"] == pytest.approx(linear["ndcg@10"])
    assert linear != pytest.approx(exponential)


# data

# Each list's top label is its number, so a loss can tell which lists it trains on.
NUMBERED = lists_of([[0, 0, number] for number in range(1, 41)])


def trained_lists(rows=NUMBERED, **sections):
    return set(seen(watch(rows, **sections)[1], "labels").astype(int)) - {0}


def labels_from_the_command(ltr, table, *settings):
    quick = ["data.valid_fraction=0", "train.epochs=1", "model.members=1", f"loss={RECORDED}"]
    with recording() as calls:
        ltr("train", "--data", write("a.csv", table), "--out=run", set=[*quick, *settings])
    return [
        sorted(labels[mask].tolist()) for _, *lists, _ in calls for labels, mask in zip(*lists, strict=True)
    ]


@covers("data.train", "data.valid", "data.test")
def test_each_file_plays_its_part(ltr):
    files = [f"data.train=[{TRAIN}, {VALID}]", f"data.valid={TEST}", f"data.test={VALID}"]
    files += ["data.allow_overlap=true"]
    settings = [*files, "train.epochs=1", "train.batch_size=64", "model.members=1", f"loss={RECORDED}"]
    with recording() as calls:
        result = ltr("train", "--out=run", "--json", set=settings).json
    assert 160 < sum(len(call.mask) for call in calls) <= 160 + 60
    for part, path in (("valid", TEST), ("test", VALID)):
        measured = ltr("eval", "--checkpoint=run", "--data", path, "--json").json
        assert result[part]["metrics"] == pytest.approx(measured["metrics"])


@covers("data.valid_fraction")
@pytest.mark.parametrize(("fraction", "left"), [(0, 40), (0.1, 36), (0.5, 20)])
def test_valid_fraction_is_the_share_held_out(fraction, left):
    assert len(trained_lists(data={"valid_fraction": fraction})) == left


@covers("data.split_seed")
def test_the_split_seed_and_not_the_training_seed_decides_the_split():
    first, same, other = (
        trained_lists(data={"valid_fraction": 0.5, "split_seed": split}, train={"seed": seed})
        for split, seed in ((1, 0), (1, 1), (2, 0))
    )
    assert first == same != other


@covers("data.split_group")
def test_a_group_stays_on_one_side():
    rows = NUMBERED.assign(shopper=NUMBERED.qid % 4)
    lists = trained_lists(rows, data={"valid_fraction": 0.5, "split_group": "shopper"})
    assert len(lists) == 20 and len({number % 4 for number in lists}) == 2


@covers("data.split_time")
def test_the_latest_lists_are_held_out():
    rows = NUMBERED.assign(week=100 - NUMBERED.qid)
    assert trained_lists(rows, data={"valid_fraction": 0.25, "split_time": "week"}) == set(range(11, 41))


@covers("data.query", "data.label", "data.doc")
def test_a_named_role_wins_over_the_usual_name(ltr):
    table = (
        "qid,label,doc_id,race,points,horse,x\n1,0,a,1,5,e,3\n1,1,b,2,6,f,1\n2,0,c,1,7,g,2\n2,1,d,2,8,h,4\n"
    )
    roles = "data.query=race", "data.label=points", "data.doc=horse", "data.features=[x]"
    assert sorted(labels_from_the_command(ltr, table, *roles)) == [[5, 7], [6, 8]]
    ltr("predict", "--checkpoint=run", "--data=a.csv", "--out=scores.csv")
    assert pd.read_csv("scores.csv").doc.tolist() == list("efgh")


def top_label(scores, labels, mask):
    return labels.amax(1) + 0 * scores.where(mask, 0).sum(1)


@covers("data.weight")
def test_the_loss_is_the_weighted_mean_over_lists():
    rows = lists_of([[0, 1], [0, 5]], traffic=[3, 3, 1, 1])
    ranker = fit(rows, data={"weight": "traffic"}, loss=f"{__name__}:top_label")
    assert curve(ranker, "loss") == pytest.approx([(3 * 1 + 1 * 5) / 4])


def click_log():
    """Both features are noise, but `promoted` moves a document up, where it is clicked more."""
    random = np.random.default_rng(0)
    promoted = random.normal(size=(300, 5))
    shown = (random.normal(size=promoted.shape) - promoted).argsort().argsort() + 1
    clicks = (random.random(shown.shape) < 0.7 / shown).astype(int)
    return lists_of(clicks, promoted=promoted.ravel(), shown=shown.ravel(), looked=1 / shown.ravel())


def fit_clicks(rows, valid=None, **data):
    train = {"epochs": 4, "batch_size": 64, "lr": 0.1}
    return fit(rows, valid, data=data | {"features": ["x", "promoted"]}, model=LINEAR, train=train)


@covers("data.position", "data.propensity")
@pytest.mark.parametrize("role", [{"position": "shown"}, {"propensity": "looked"}], ids=str)
def test_position_bias_is_not_learned_as_relevance(role):
    probe = pd.DataFrame({"qid": 0, "x": 0.0, "promoted": [0.0, 1.0]})
    raw, corrected = (np.diff(predict(fit_clicks(click_log(), **data), probe))[0] for data in ({}, role))
    assert abs(corrected) < raw / 2


@covers("data.min_propensity")
def test_given_propensities_are_raised_to_the_floor():
    rows = click_log()
    floored, by_hand, unfloored = (
        predict(fit_clicks(each, propensity="looked", min_propensity=floor), rows)
        for each, floor in ((rows, 0.5), (rows.assign(looked=rows.looked.clip(0.5)), 0.01), (rows, 0.01))
    )
    assert not differ(floored, by_hand) and differ(floored, unfloored)


def test_learned_propensities_are_raised_to_the_floor():
    rows = click_log()
    floored, unfloored = (
        curve(fit_clicks(rows, rows, position="shown", min_propensity=floor), "ndcg@10")[0]
        for floor in (1, 0.01)
    )
    assert floored != pytest.approx(unfloored, abs=1e-3)


@covers("data.preferences")
def test_preferences_replace_the_labels():
    rows = SMALL.assign(doc_id=SMALL.index)
    by_list = rows.groupby("qid").match
    pairs = pd.DataFrame({"winner": by_list.idxmin(), "loser": by_list.idxmax()})
    ranker = fit(rows, data={"preferences": write("pairs.csv", pairs.to_csv())}, train={"epochs": 2})
    assert np.corrcoef(predict(ranker, rows), rows.match)[0, 1] < -0.5 < 0 < rows.label.corr(rows.match)


@covers("data.label_file")
def test_a_label_file_replaces_the_labels(ltr):
    write("teacher.txt", "0.5\n2.5\n")
    table = "qid,label,x\n1,1,3\n1,0,4\n"
    assert labels_from_the_command(ltr, table, "data.label_file=teacher.txt") == [[0.5, 2.5]]


@covers("data.features", "data.ignore")
@pytest.mark.parametrize("data", [{"features": ["match", "stars"]}, {"ignore": ["price"]}], ids=str)
def test_a_column_is_left_out(data):
    assert fit(data=data).feature_names_in_.tolist() == ["match", "stars"]


@covers("data.categorical")
def test_numbers_can_be_categories():
    rows = SMALL.assign(shelf=SMALL.index % 3)
    ranker = fit(rows, data={"categorical": ["shelf"]}, model={"transform": "standard"})
    known, unseen, other = (predict(ranker, rows.assign(shelf=shelf)) for shelf in (1, -5, 7))
    assert (unseen == other).all() and differ(known, unseen)


@covers("data.allow_leaks")
def test_a_leak_trains_only_when_allowed():
    rows = SMALL.assign(revenue=10 * SMALL.label)
    with pytest.raises(InputError, match="revenue"):
        fit(rows)
    assert "revenue" in fit(rows, data={"allow_leaks": ["revenue"]}).feature_names_in_


@covers("data.grades", "data.lower_is_better")
@pytest.mark.parametrize(
    ("data", "written", "meant"),
    [
        ({"grades": ["poor", "fair", "good"]}, ["good", "poor", "fair"], [2, 0, 1]),
        ({"grades": {"poor": 0, "fair": 1, "good": 7}}, ["good", "poor", "fair"], [7, 0, 1]),
        ({"lower_is_better": True}, [1, 5, 2], [4, 0, 3]),
    ],
)
def test_labels_are_translated(data, written, meant):
    assert seen(watch(lists_of([written]), data=data)[1], "labels").tolist() == meant


@covers("data.decimal")
@pytest.mark.parametrize(("mark", "value"), [("comma", 1.25), ("point", 1250)])
def test_the_decimal_mark_settles_an_ambiguous_number(ltr, mark, value):
    table = "qid;label;x\n1;1,250;3\n1;0;4\n"
    assert labels_from_the_command(ltr, table, f"data.decimal={mark}") == [[0, value]]


# model

BRANDED = SMALL.assign(brand=SHOP_ROWS.brand)
# These shape the network, and have no effect that is simpler to state than that the scores change.
SHAPES = {
    "model.members": {"members": 3},
    "model.activation": {"activation": "silu"},
    "model.embedding": {"embedding": 3},
    "model.attention.layers": {"attention": {"layers": 2}},
    "model.attention.heads": {"attention": {"heads": 4}},
    "model.attention.width": {"attention": {"width": 16}},
}


@cache
def base_scores(kind):
    return predict(fit(BRANDED, model={"type": kind}), BRANDED)


@covers(*SHAPES)
@pytest.mark.parametrize("setting", SHAPES)
def test_the_networks_shape_changes_the_scores_and_is_saved(setting):
    kind = "attention" if "attention" in setting else "mlp"
    ranker = fit(BRANDED, model={"type": kind} | SHAPES[setting])
    scores = predict(ranker, BRANDED)
    assert differ(scores, base_scores(kind))
    ranker.save("model.safetensors")
    assert (predict(Ranker.load("model.safetensors"), BRANDED) == scores).all()


def test_the_base_fit_repeats_so_that_a_change_is_the_settings():
    assert (predict(fit(BRANDED), BRANDED) == base_scores("mlp")).all()


def test_the_score_is_the_mean_of_the_members():
    rows = lists_of([np.arange(8)])
    with recording() as calls:
        ranker = fit(rows, model=NOISELESS | {"members": 3}, loss=RECORDED, train=FROZEN)
    members = seen(calls, "scores").reshape(3, 8)
    assert differ(members[0], members[1])
    assert predict(ranker, rows) == pytest.approx(members.mean(0), abs=1e-4)


@covers("model.hidden")
def test_each_hidden_layer_counts():
    narrow, wide, deep = (predict(fit(model={"hidden": hidden})) for hidden in ([8], [9], [8, 8]))
    assert differ(narrow, wide) and differ(narrow, deep)


@covers("model.type", "model.relative")
@pytest.mark.parametrize("model", [{}, {"type": "attention"}, {"relative": True}], ids=str)
def test_only_attention_and_relative_features_read_the_rest_of_the_list(model):
    ranker = fit(model=model)
    assert differ(predict(ranker), predict(ranker, SMALL.assign(qid=SMALL.index // 2))) == bool(model)


SKEWED = lists_of([[0, 1, 0, 2]] * 100, x=lambda rows: np.exp(1.2 * rows.x) - 1)


def unexplained(scores, *columns):
    """The share of the scores' spread that a linear fit of the columns leaves over."""
    design = np.column_stack([np.ones(len(scores)), *columns])
    return np.std(scores - design @ np.linalg.lstsq(design, scores)[0]) / np.std(scores)


@covers("model.transform")
@pytest.mark.parametrize("transform", ["quantile", "log", "standard"])
def test_a_linear_model_is_linear_in_the_transformed_feature(transform):
    x = SKEWED.x.clip(upper=20)
    shapes = {
        "quantile": ((x.rank() - 0.5) / len(x)).map(NormalDist().inv_cdf),
        "log": np.sign(x) * np.log1p(x.abs()),
        "standard": x,
    }
    rows = SKEWED.assign(x=x)
    scores = predict(fit(rows, model=LINEAR | {"transform": transform}), rows)
    assert [name for name, shape in shapes.items() if unexplained(scores, shape) < 0.1] == [transform]


@covers("model.frequencies")
def test_frequencies_add_their_sines_and_cosines():
    z = (NUMBERED.x - NUMBERED.x.mean()) / NUMBERED.x.std(ddof=0)
    waves = [wave(frequency * z) for frequency in (1.5, 4) for wave in (np.sin, np.cos)]
    scores = predict(fit(NUMBERED, model=LINEAR | {"frequencies": [1.5, 4]}), NUMBERED)
    assert unexplained(scores, z, *waves) < 1e-3
    assert all(unexplained(scores, z, *waves[:at], *waves[at + 1 :]) > 1e-3 for at in range(4))


# One list whose labels are the rows' numbers, so that a score in training can be traced to its row.
TRACED = lists_of([np.arange(2000)])


def scores_in_training_and_after(rows, model):
    ranker, calls = watch(rows, model=model, train=FROZEN)
    after = predict(ranker, rows)
    assert (predict(ranker, rows) == after).all()
    return seen(calls, "scores")[seen(calls, "labels").argsort()], after


@pytest.mark.parametrize(
    ("model", "perturbed"),
    [(NOISELESS, False), ({"noise": 0}, True), ({"dropout": 0, "adaptive_noise": False}, True)],
    ids=str,
)
def test_the_default_dropout_and_noise_act_in_training_only(model, perturbed):
    training, after = scores_in_training_and_after(TRACED, model)
    assert (np.std(training - after) > 0.01 * np.std(after)) == perturbed


@covers("model.noise")
def test_noise_is_in_standard_deviations_of_the_feature():
    training, after = scores_in_training_and_after(TRACED, LINEAR | {"noise": 0.4})
    assert np.std(training - after) / np.std(after) == pytest.approx(0.4, rel=0.1)


@covers("model.dropout")
def test_dropout_drops_its_share_and_keeps_the_mean():
    model = {"hidden": [1], "activation": "silu", "noise": 0, "dropout": 0.3}
    training, after = scores_in_training_and_after(TRACED, model)
    values, counts = np.unique(training, return_counts=True)
    dropped = values[counts.argmax()]  # Without its one hidden unit, every row gets the same score.
    kept = training != dropped
    assert 1 - kept.mean() == pytest.approx(0.3, abs=0.04)
    assert np.median((after - dropped)[kept] / (training - dropped)[kept]) == pytest.approx(0.7, abs=0.01)


# sampling

LONG = lists_of([[2] * 2 + [1] * 6 + [0] * 72] * 8)


@covers("sampling.negatives_per_positive", "sampling.max_docs")
@pytest.mark.parametrize(
    ("sampling", "drawn"),
    [({"negatives_per_positive": 2}, {2: 2, 1: 6, 0: 16}), ({"max_docs": 10}, {2: 2, 1: 4, 0: 4})],
    ids=str,
)
def test_the_loss_gets_a_fresh_draw_with_each_documents_chance(sampling, drawn):
    _, calls = watch(LONG[:80], model=NOISELESS, sampling=sampling, train=FROZEN | {"epochs": 2})
    for call in calls:
        labels, keep = seen([call], "labels"), seen([call], "keep")
        for grade, count in drawn.items():
            assert keep[labels == grade] == pytest.approx([count / (LONG.label[:80] == grade).sum()] * count)
    first, second = (np.sort(seen([call], "scores")) for call in calls)
    assert differ(first, second)


CORRECTED = re.findall(r"^\| `(\w+)` \|.*\| yes \|$", (ROOT / "docs/losses.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize("name", CORRECTED)
def test_a_corrected_loss_on_a_sample_is_near_the_whole_lists(name):
    # At equal scores every pair costs the same, so only RankNet's sum can show the correction.
    loss = {"name": name} | ({"normalize": False} if name == "ranknet" else {})
    whole, sampled = (
        fit(LONG, model=NOISELESS, loss=loss, sampling=sampling).history_[0]
        for sampling in ({}, {"negatives_per_positive": 2})
    )
    for key in ("loss", "top_one_kl"):
        assert sampled[key] == pytest.approx(whole[key], rel=0.05)


def test_validation_lists_are_not_sampled():
    ranker = fit(LONG, LONG, sampling={"max_docs": 10})
    expected = evaluate(LONG.label, predict(ranker, LONG), qid=LONG.qid)
    assert ranker.history_[0]["ndcg@10"] == pytest.approx(expected["ndcg@10"])


# train


@covers("train.epochs", "train.batch_size", "train.accumulate")
@pytest.mark.parametrize(("accumulate", "steps"), [(1, [4, 8]), (3, [2, 4])])
def test_epochs_batches_and_updates(accumulate, steps):
    ranker, calls = watch(train={"epochs": 2, "batch_size": 10, "accumulate": accumulate})
    assert [len(call.mask) for call in calls] == [10, 10, 10, 2] * 2
    assert curve(ranker, "step") == steps


def fit_pairs(loss="ranknet", **train):
    train = {"averaging": 0, "warmup_steps": 0, "schedule": "constant", "clip_norm": None} | train
    ranker = fit(PAIRS, model=LINEAR, loss=loss, train=train)
    return ranker, float(np.diff(predict(ranker, PAIRS))[0]) / 2


@covers("train.lr", "train.warmup_steps", "train.schedule")
@pytest.mark.parametrize(
    ("schedule", "decay"),
    [("constant", [1, 1, 1, 1]), ("linear", [1, 0.75, 0.5, 0.25]), ("cosine", [1, 0.85355, 0.5, 0.14645])],
)
def test_the_rate_warms_up_and_follows_the_schedule(schedule, decay):
    rates = 0.3 * np.array([1 / 3, 2 / 3, 1, *decay])
    ranker, weight = fit_pairs(PULL, epochs=7, lr=0.3, warmup_steps=3, schedule=schedule)
    assert curve(ranker, "lr") == pytest.approx(rates, rel=1e-4)
    assert weight - fit_pairs(**FROZEN)[1] == pytest.approx(rates.sum(), rel=1e-4)


@covers("train.weight_decay", "train.clip_norm")
@pytest.mark.parametrize(("weight_decay", "clip_norm"), [(0, None), (0.2, None), (0, 0.3), (0.2, 0.3)])
def test_the_optimizer_is_adamw_on_the_clipped_gradient(weight_decay, clip_norm):
    weight, mean, square, norms = fit_pairs(**FROZEN)[1], 0, 0, []
    for step in range(1, 7):
        gradient = -2 / (1 + math.exp(2 * weight))
        norms.append(-gradient)
        gradient = max(gradient, -(clip_norm or math.inf))
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        update = mean / (1 - 0.9**step) / math.sqrt(square / (1 - 0.999**step))
        weight -= 0.4 * (update + weight_decay * weight)
    ranker, learned = fit_pairs(epochs=6, lr=0.4, weight_decay=weight_decay, clip_norm=clip_norm)
    assert learned == pytest.approx(weight, rel=1e-4)
    assert curve(ranker, "grad_norm") == pytest.approx(norms, rel=1e-3)


@covers("train.averaging")
@pytest.mark.parametrize("epochs", [1, 3])
def test_the_averaged_weights_lag_by_about_so_many_epochs(epochs):
    last, averaged = (fit_pairs(PULL, epochs=20, batch_size=1, averaging=each)[1] for each in (0, epochs))
    gain_an_epoch = 4 * 0.02
    assert (last - averaged) / gain_an_epoch == pytest.approx(epochs, abs=0.5)


@covers("train.patience")
@pytest.mark.parametrize(("patience", "epochs"), [(1, 2), (3, 4), (None, 13)])
def test_patience_counts_epochs_without_a_better_result(patience, epochs):
    train = FROZEN | {"epochs": 13, "patience": patience}
    assert len(fit(PAIRS, PAIRS, train=train).history_) == epochs


@covers("train.seed")
def test_the_seed_decides_the_first_weights_and_the_order_of_the_lists():
    (one, calls), (other, other_calls) = (watch(NUMBERED, train=FROZEN | {"seed": seed}) for seed in (1, 2))
    assert differ(predict(one, NUMBERED), predict(other, NUMBERED))
    assert set(seen(calls[:1], "labels")) != set(seen(other_calls[:1], "labels"))


@covers("train.precision")
def test_bfloat16_rounds_the_scores_of_training_only():
    (exact, calls), (rounded, rounded_calls) = (
        watch(model=NOISELESS, train=FROZEN | {"precision": precision}) for precision in ("fp32", "bf16")
    )
    scores = seen(calls, "scores")
    assert 1e-3 < np.std(seen(rounded_calls, "scores") - scores) / np.std(scores) < 0.1
    assert predict(rounded) == pytest.approx(predict(exact), abs=1e-7)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A converged linear model, whose scores are well apart and owe little to the seed."""
    path = Path(tmp_path_factory.mktemp("init"), "model.safetensors")
    fit(model=LINEAR, train=FULL_BATCH | {"epochs": 60, "lr": 0.2}).save(path)
    return path


@covers("train.init")
def test_init_keeps_the_weights_and_the_transform(checkpoint):
    ranker = fit(SMALL.assign(price=SMALL.price * 3), train=FROZEN | {"init": checkpoint})
    assert predict(ranker) == pytest.approx(predict(Ranker.load(checkpoint)), abs=1e-6)


@covers("train.refit")
def test_a_refit_is_the_model_of_all_the_lists():
    refitted, held_out = (fit(data={"valid_fraction": 0.5}, train={"refit": on}) for on in (True, False))
    assert not differ(predict(refitted), predict(fit())) and differ(predict(refitted), predict(held_out))


def root_of_zero(scores, labels, mask):
    """It is 0, but its gradient is NaN."""
    return (0 * scores).sqrt().sum(1)


@covers("train.detect_anomaly")
@pytest.mark.parametrize("watched", [True, False])
def test_detect_anomaly_names_the_operation(watched):
    with pytest.raises(RunError) as failure:
        fit(loss=f"{__name__}:root_of_zero", train={"detect_anomaly": watched})
    assert ("Backward" in str(failure.value)) == watched


# loss.supcon


def first_epoch(rows=SMALL, **supcon):
    return fit(rows, model=NOISELESS, loss={"supcon": supcon}, train=FULL_BATCH).history_[0]


@covers("loss.supcon", "loss.supcon.weight")
def test_supcon_is_added_with_its_weight():
    plain, record = fit(model=NOISELESS, train=FULL_BATCH).history_[0], first_epoch(weight=0.7)
    assert "supcon" not in plain and record["supcon"] > 0
    assert record["loss"] == pytest.approx(plain["loss"] + 0.7 * record["supcon"], rel=1e-3)


@covers("loss.supcon.temperature", "loss.supcon.scope", "loss.supcon.memory")
@pytest.mark.parametrize(
    ("supcon", "documents"),
    [
        ({"scope": "query"}, 4),
        ({"scope": "batch"}, 32),
        ({"scope": "memory", "memory": 16}, 32 + 16),
        ({"scope": "memory", "memory": 40}, 32 + 40),
    ],
    ids=str,
)
def test_at_a_high_temperature_supcon_counts_the_documents_in_scope(supcon, documents):
    loss = {"supcon": supcon | {"temperature": 1e6}}
    ranker = fit(lists_of([[0, 0, 1, 1]] * 8), loss=loss, train={"epochs": 6})
    assert math.exp(ranker.history_[-1]["supcon"]) == pytest.approx(documents - 1, rel=1e-3)


@covers("loss.supcon.tolerance")
def test_labels_within_the_tolerance_are_partners():
    exact, blurred = lists_of([[0, 0, 1, 1]] * 8), lists_of([[0, 0.1, 0.9, 1]] * 8)
    assert first_epoch(blurred, tolerance=0.05)["supcon"] == 0
    assert first_epoch(blurred, tolerance=0.2)["supcon"] == pytest.approx(first_epoch(exact)["supcon"])


@covers("loss.supcon.anchors", "loss.supcon.dimensions")
@pytest.mark.parametrize("scope", ["query", "batch"])
def test_anchors_and_dimensions_change_supcon(scope):
    base = first_epoch(scope=scope)["supcon"]
    for change in ({"anchors": 2}, {"dimensions": 2}):
        assert first_epoch(scope=scope, **change)["supcon"] != pytest.approx(base, rel=1e-6), change


# loss

TARGETS = [("target", "gain"), ("target", "label"), ("target", "ndcg")]
TARGETS += [("label_temperature", 0.3), ("smoothing", 0.4)]
PARAMETERS = {
    "listnet": TARGETS,
    "focal": [*TARGETS, ("gamma", 0.5), ("weighting", "gap")],
    "listmle": [("normalize", False), ("ties", "partial"), ("top_k", 2)],
    "ranknet": [("normalize", False)],
    "lambdarank": [("normalize", True)],
    "lambdaloss": [("normalize", True), ("mu", 3)],
    "approx_ndcg": [("temperature", 0.2)],
    "neural_ndcg": [("temperature", 0.2), ("iterations", 1)],
    "wassrank": [("penalty", 0.2), ("same_grade", 0.5), ("regularization", 1), ("iterations", 1)],
}
PARAMETERS["wassrank"] += [("target", "softmax"), ("label_temperature", 0.3)]
CASES = [(name, key, value) for name, changes in PARAMETERS.items() for key, value in changes]


def logged_loss(checkpoint, **loss):
    """The one update comes after the loss is taken, so this is the loss of the checkpoint's scores."""
    return fit(loss=loss, train=FULL_BATCH | {"init": checkpoint}).history_[0]["loss"]


@cache
def padded_lists(checkpoint):
    columns = predict(Ranker.load(checkpoint)), SMALL.label.to_numpy()
    return [torch.tensor(column).float().view(-1, 8) for column in columns]


def formula(checkpoint, name, **parameters):
    if ("normalize", False) in PARAMETERS.get(name, []):
        parameters = {"normalize": True} | parameters
    if name == "bce":
        parameters["top_label"] = SMALL.label.max()
    return getattr(losses, name)(*padded_lists(checkpoint), **parameters).item()


def without_chance(name):
    return {"name": name} | ({"ties": "fixed"} if name == "listmle" else {})


@covers("loss.name", "loss.weight")
@pytest.mark.parametrize("name", LOSSES)
def test_a_named_loss_is_its_formula_times_its_weight(checkpoint, name):
    loss = without_chance(name)
    assert logged_loss(checkpoint, **loss, weight=3) == pytest.approx(
        3 * formula(checkpoint, **loss), rel=5e-4
    )


@covers(*(f"{name}.{key}" for name, key, _ in CASES))
@pytest.mark.parametrize(("name", "key", "value"), CASES)
def test_a_parameter_reaches_its_loss(checkpoint, name, key, value):
    loss = without_chance(name) | {key: value}
    expected = formula(checkpoint, **loss)
    assert expected != pytest.approx(formula(checkpoint, **without_chance(name)), rel=2e-3)
    assert logged_loss(checkpoint, **loss) == pytest.approx(expected, rel=5e-4)


@pytest.mark.parametrize("ties", ["random", "fixed"])
def test_only_random_ties_are_ordered_anew_each_epoch(checkpoint, ties):
    train = FROZEN | FULL_BATCH | {"init": checkpoint, "epochs": 2}
    first, second = curve(fit(loss={"name": "listmle", "ties": ties}, train=train), "loss")
    assert (first == pytest.approx(second, rel=1e-5)) == (ties == "fixed")


@pytest.mark.parametrize("loss", ["mse", "bce", ["listnet", "mse"]], ids=str)
def test_a_pointwise_loss_starts_at_the_best_constant(loss):
    rate = SMALL.label.mean() / SMALL.label.max()
    best = math.log(rate / (1 - rate)) if loss == "bce" else SMALL.label.mean()
    assert abs(best) > 0.3
    assert predict(fit(loss=loss, train=FROZEN)).mean() == pytest.approx(best, abs=0.05)
