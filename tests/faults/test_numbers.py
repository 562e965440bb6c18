"""One question gets one number, stored results are never stale, and a setting is obeyed or refused."""

import multiprocessing
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

from ltr import InputError, Ranker, losses
from ltr.config import load_config
from ltr.data.splits import Splits
from ltr.experiments.baselines import TreeWorker
from ltr.metrics import Evaluator
from ltr.models import dense
from ltr.models.checkpoint import load_model, save_model
from tests.examples import TEST, TRAIN, read, write
from tests.probes import SHOP_ROWS, SMALL, curve, fit, lists_of

TINY = ["model.hidden=[4]", "train.epochs=1", "train.batch_size=32", "train.lr=0.05", "train.precision=fp32"]


def saved(name, rows):
    rows.to_csv(name, index=False)
    return name


def results(outcome, metric="ndcg@10"):
    return {each["name"]: each["metrics"][metric] for each in outcome.json["results"]}


def click_log(seed, lists=60):
    """Relevance follows `x`, and `promoted` only moves a document up."""
    random = np.random.default_rng(seed)
    x, promoted = random.normal(size=(2, lists, 5))
    shown = (random.normal(size=x.shape) - 2 * promoted).argsort().argsort() + 1
    clicks = (random.random(x.shape) < np.where(x > 0, 0.9, 0.3) / shown**1.5).astype(int)
    rows = lists_of(clicks, x=x.ravel(), promoted=promoted.ravel(), shown=shown.ravel())
    return rows.assign(qid=rows.qid + seed * lists)


def test_a_run_is_not_compared_on_its_training_lists(ltr):
    fit().save("a.safetensors")
    fit(SMALL.assign(price=SMALL.price + 1), train={"init": "a.safetensors"}).save("b.safetensors")
    SMALL.assign(qid=SMALL.index // 8).sample(frac=1, random_state=0).iloc[:, ::-1].to_parquet("copy.parquet")
    for model in ("--run=a.safetensors", "--run=b.safetensors"):
        assert "--allow-seen" in ltr("compare", model, "--data=copy.parquet", code=2).err
    ltr("compare", model, "--data=copy.parquet", "--allow-seen")
    ltr("compare", model, "--data", saved("same-ids.csv", SMALL.assign(price=SMALL.price + 2)))


def test_a_model_without_digests_goes_by_its_paths(ltr, run):
    model = load_model(run)
    model.spec = replace(model.spec, trained_lists={})
    save_model(model, Path("old.safetensors"))
    assert "trained on" in ltr("compare", "--run=old.safetensors", "--data", TRAIN, code=2).err
    ltr("compare", "--run=old.safetensors", "--data", TEST)


@pytest.mark.parametrize("changed", ["init", "loss"])
def test_resuming_notices_a_changed_input(ltr, monkeypatch, changed):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("signed.py", "from sign_of_loss import SIGN\ndef loss(s, y, mask): return SIGN * (s * y).sum(1)")

    def prepare(sign):
        write("sign_of_loss.py", f"SIGN = {sign if changed == 'loss' else -1}")
        for module in ("signed", "sign_of_loss"):
            sys.modules.pop(module, None)
        start = fit(SMALL.assign(match=SMALL.match * (sign if changed == "init" else 1)), model={"hidden": 4})
        start.save("start.safetensors", overwrite=True)

    settings = [
        *TINY,
        "train.init=start.safetensors",
        "loss=signed:loss",
        f"data.train={saved('a.csv', SMALL)}",
    ]
    compare, tune = ("compare", "--folds=2", "--out=work", "--json"), ("tune", "--trials=1", "--out=search")
    prepare(-1)
    before = results(ltr(*compare, set=settings))
    ltr(*tune, set=settings)
    ltr(*tune, "--resume", set=settings)
    prepare(1)
    assert results(ltr(*compare, "--resume", set=settings)) != before
    assert "has changed" in ltr(*tune, "--resume", set=settings, code=2).err


def test_err_has_one_scale_in_every_command(ltr):
    test = SHOP_ROWS[256:400][list(SMALL)]
    files = (
        f"data.train={saved('a.csv', SMALL)}",
        f"data.test={saved('b.csv', test.assign(label=test.label.clip(0, 1)))}",
    )
    trained = ltr("train", "--out=run", "--json", set=[*TINY, *files, "metrics=err@5"]).json["test"][
        "metrics"
    ]
    assert ltr("eval", "--checkpoint=run", "--data=b.csv", "--json").json["metrics"] == trained
    for arguments in (["--run=run", "--data=b.csv"], ["--config=run/config.yaml", "--folds=1"]):
        assert ltr("compare", *arguments, "--json").json["results"][0]["metrics"] == trained


def test_one_stated_curve_judges_runs_in_any_order(ltr):
    for name, seed, data in (
        ("a", 1, {"position": "shown"}),
        ("b", 2, {"position": "shown"}),
        ("raw", 1, {}),
    ):
        fit(click_log(seed), data=data | {"features": ["x", "promoted"]}, model={"hidden": []}).save(name)
    test = click_log(3)
    write("production.txt", "\n".join(map(str, -test.shown)))
    common = "--scores=production.txt", "--data", saved("test.csv", test)
    one, other = (
        ltr("compare", *(f"--run={name}" for name in names), *common, "--json")
        for names in (["a", "b", "raw"], ["raw", "b", "a"])
    )
    assert results(one) == results(other)
    a, b = (load_model(Path(name)).position_bias.by_position()[2] for name in "ab")
    assert one.json["examination"]["2"] == pytest.approx((a * b) ** 0.5) != a
    for command in ("eval", "compare"):
        assert "none is known" in ltr(command, *common, set=["data.position=shown"], code=2).err


def test_one_curve_judges_configs_in_any_order_and_a_fixed_order_is_warned_of_once(ltr):
    rows = click_log(0, 100)
    write("a.yaml", "data: {position: shown, features: [x, promoted]}")
    write("b.yaml", "data: {features: [x]}")
    common = "--data", saved("log.csv", rows.assign(promoted=rows.shown)), "--folds=2", "--out=work", "--json"
    one = ltr("compare", "--config=a.yaml", "--config=b.yaml", *common, set=TINY)
    other = ltr("compare", "--config=b.yaml", "--config=a.yaml", *common, "--resume", set=TINY)
    assert results(one) == results(other) and one.json["examination"] == other.json["examination"]
    assert one.err.count("cannot identify position bias") == 1


@pytest.mark.parametrize("role", [{"position": "shown"}, {"propensity": "looked"}], ids=str)
def test_labels_in_the_hundreds_are_corrected_and_learned(role):
    x = np.random.default_rng(0).normal(size=(60, 5))
    shown = np.tile(np.arange(1, 6), 60)
    rows = lists_of((400 + 80 * x).round(), x=x.ravel(), shown=shown, looked=1 / shown)
    data = role | {"gain": "exponential", "features": ["x"], "allow_leaks": ["x"]}
    ranker = fit(rows, rows, data=data, model={"hidden": []}, train={"epochs": 3, "lr": 0.2})
    values = ranker.scorer_.evaluator(lists := read(saved("a.csv", rows), **data), lists.labels).per_query
    assert curve(ranker, "ndcg@10")[-1] > 0.95 and np.median(values["ndcg@10"]) > 0.5


@pytest.fixture(scope="module")
def trees():
    with TreeWorker() as worker:
        yield worker


def tree_scores(trees, rows, name="lightgbm", metric="ndcg@10", refit=False, **settings):
    data = read(saved("a.csv", rows), **settings)
    parts = [data.select(data.queries.astype(int) % 4 == 0), data.select(data.queries.astype(int) % 4 == 1)]
    train = data.select(data.queries.astype(int) % 4 > 1)
    config = load_config(None, [f"train.refit={refit}"])
    scores, _ = trees.scores(name, config, Splits(train, *parts, lambda: data), Evaluator([metric]), 0)
    return pd.Series(scores, rows.index[parts[1].rows]).sort_index()


def test_trees_ignore_the_row_order_and_stop_on_the_comparisons_metric(trees):
    rows = SHOP_ROWS[["label", "match", "price", "stars", "brand"]][:1600].assign(qid=np.arange(1600) // 8)
    scores = tree_scores(trees, rows)
    assert scores.equals(tree_scores(trees, rows.sort_values("label", ascending=False)))
    # No tree can raise the recall of a whole list, so only the first is kept.
    assert tree_scores(trees, rows, metric="recall@8").nunique() <= 31 < scores.nunique()


@pytest.mark.parametrize("name", ["lightgbm", "catboost"])
def test_trees_are_refitted_as_the_network_is(trees, name):
    rows = SMALL.assign(qid=SMALL.index // 8)
    once, refitted = (tree_scores(trees, rows, name, refit=refit) for refit in (False, True))
    assert not once.equals(refitted) and refitted.corr(rows.label) > 0.3


def test_trees_get_the_propensities(trees):
    rows = click_log(0, 2000)
    raw, corrected = (
        tree_scores(trees, rows.assign(looked=looked), features=["x", "promoted"], propensity="looked").corr(
            rows.promoted
        )
        for looked in (1.0, rows.shown**-1.5)
    )
    assert abs(corrected) < raw / 2


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_the_trees_process_has_no_torch(trees):
    tree_scores(trees, SMALL.assign(qid=SMALL.index // 8))
    (worker,) = multiprocessing.active_children()
    libraries = Path(f"/proc/{worker.pid}/maps").read_text()
    assert "lib_lightgbm" in libraries and "libtorch" not in libraries


def test_wassrank_sees_the_rank_of_a_lone_relevant_document():
    scores, labels = torch.linspace(3, -3, 24).expand(2, -1), torch.eye(24)[[0, 5]]
    first, sixth = losses.wassrank(scores, labels, reduction="none")
    assert sixth > 1.1 * first


def test_a_stored_wassrank_run_without_a_target_resumes_under_the_softmax(ltr):
    ltr(
        "train",
        "--data",
        saved("a.csv", SMALL),
        "--out=run",
        set=[*TINY, "loss={name: wassrank, target: softmax}"],
    )
    stored = yaml.safe_load(Path("run/config.yaml").read_text())
    del stored["loss"]["target"], stored["loss"]["label_temperature"]
    assert load_config(write("run/config.yaml", yaml.safe_dump(stored))).loss.target == "softmax"
    ltr("train", "--out=run", "--resume")


def fit_preferences(**sections):
    write("pairs.csv", "qid,winner,loser\n0,0,1\n1,3,2\n")
    return fit(lists_of([[0, 1]] * 2, doc_id=range(4)), data={"preferences": "pairs.csv"}, **sections)


def test_preferences_obey_weights_and_mixes():
    plain, mixed = (
        curve(fit_preferences(loss=loss), "loss")[0] for loss in ({}, {"weight": 2, "plus": "ranknet"})
    )
    assert mixed == pytest.approx(3 * plain)


@pytest.mark.parametrize(
    ("section", "settings"),
    [
        ("loss", {"name": "listmle", "top_k": 1}),
        ("loss", {"name": "listmle", "ties": "partial"}),
        ("loss", {"smoothing": 0.1}),
        ("loss", {"target": "gain"}),
        ("loss", {"supcon": {}}),
        ("sampling", {"max_docs": 2}),
        ("sampling", {"negatives_per_positive": 1}),
    ],
    ids=str,
)
def test_preferences_refuse_what_needs_labels(section, settings):
    with pytest.raises(InputError, match=f"{section}.{[*settings][-1]} .*preferences"):
        fit_preferences(**{section: settings})


@pytest.mark.parametrize(
    "sections",
    [
        {"loss": {"name": "focal", "weighting": "gap", "gamma": 1}},
        {"loss": {"supcon": {"memory": 8}}},
        {"model": {"attention": {"layers": 2}}},
    ],
    ids=str,
)
def test_a_setting_without_effect_is_refused(sections):
    with pytest.raises(InputError, match="has no effect"):
        Ranker(**sections).fit(SMALL, "label", qid="qid")


@pytest.mark.parametrize("option", ["--folds=5", "--seeds=2", "--resume", "--set=data.test=a"])
def test_an_option_without_effect_is_refused(ltr, run, option):
    assert "has no effect" in ltr("compare", "--run", run, "--data", TEST, option, code=2).err


def test_the_first_trial_has_parameters_and_one_may_depend_on_another(ltr):
    import optuna

    space = "loss.gamma: [1, 2]\ntrain.lr: {low: 0.01, high: 0.1}\n"
    arguments = "tune", "--data", saved("a.csv", SMALL), "--space=space.yaml", "--trials=3", "--out=search"
    settings = [*TINY, "loss={name: focal, weighting: gap}"]
    write("space.yaml", space)
    assert "loss.gamma has no effect" in ltr(*arguments, set=settings, code=2).err
    write("space.yaml", f"{space}loss.weighting: [confidence, gap]")
    ltr(*arguments, set=settings)
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("search/trials.log"))
    first = optuna.load_study(study_name="ltr", storage=storage).trials[0]
    assert first.params == {"loss.gamma": 1, "train.lr": 0.05, "loss.weighting": 1}


def exhaust_a_gpu():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize("allocate", [lambda: torch.empty(2**58), exhaust_a_gpu], ids=["cpu", "cuda"])
def test_torch_out_of_memory_is_one_message(ltr, run, monkeypatch, allocate):
    monkeypatch.setattr(dense.Dense, "forward", lambda *_: allocate())
    assert "error: out of memory" in ltr("eval", "--checkpoint", run, "--data", TEST, code=1).err


def test_a_second_process_with_one_gpu_is_told_so(ltr, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert "--nproc-per-node 1" in ltr("train", "--data", TRAIN, set=["train.device=cuda"], code=2).err


def test_without_onednn_a_layer_is_a_plain_product(monkeypatch):
    layer, x = dense.Dense(3, 2, members=2), torch.rand(dense.ROW_MULTIPLE, 6)
    monkeypatch.setattr(dense, "_CONVOLVES", True)
    expected = layer(x)
    monkeypatch.setattr(dense, "_CONVOLVES", False)
    monkeypatch.delattr(dense, "conv2d")
    torch.testing.assert_close(layer(x), expected)
