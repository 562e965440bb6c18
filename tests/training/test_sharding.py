"""Sharded fits give the model of one process. Threads stand for the processes, since those start slowly."""

import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from ltr import InputError
from ltr.config import load_config
from ltr.data.splits import fingerprint
from ltr.distributed import ProcessGroup
from ltr.io.read import read_splits
from ltr.models.noise import PooledNoise
from ltr.training.fit import fit
from tests.examples import TRAIN, write
from tests.tiny_transformers import TEXT, save, searches

SETTINGS = ["model={noise: 0, dropout: 0, members: 1}", "train={epochs: 2, precision: fp32, device: cpu}"]


@pytest.fixture
def together(monkeypatch):
    """Calls a function of the process group in each of several threads. Only one runs at a time."""
    monkeypatch.setattr(PooledNoise, "uniform", lambda self, like: torch.ones(like.shape))

    def run(job, count=2):
        barrier, turn, sent, own = threading.Barrier(count), threading.Lock(), {}, threading.local()

        def wait():
            state = torch.get_rng_state()
            turn.release()
            try:
                barrier.wait(30)
            finally:
                turn.acquire()
            torch.set_rng_state(state)

        def collective(name, target, value=None):
            sent[own.rank] = value if name == "all_gather_object" else target.clone()
            wait()
            values = [sent[rank] for rank in range(count)]
            wait()
            if name == "all_gather_object":
                target[:] = pickle.loads(pickle.dumps(values))
            else:
                target.copy_(sum(values) if name == "all_reduce" else values[0])

        def as_rank(rank):
            own.rank = rank
            with turn:
                return job(ProcessGroup(rank, count))

        monkeypatch.setattr("ltr.distributed._collective", collective)
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(as_rank, range(count)))

    return run


def shop(lists=150, length=8):
    """Generated, with a column of each kind."""
    random, rows = np.random.default_rng(0), lists * length
    qid, item = np.arange(lists).repeat(length), random.integers(30, size=rows)
    segment, price = random.integers(3, size=lists)[qid], random.normal(size=rows)
    words = np.array(["oak desk", "pine desk", "red lamp", "blue lamp", "steel chair"])
    merit = random.normal(size=(3, 30))[segment, item] + random.normal(size=30)[item] - price
    columns = {"qid": qid, "label": (merit > 0.8).astype(int), "item_id": item, "price": price}
    columns |= {"segment": np.array(list("abc"))[segment], "query": words[qid % 5], "title": words[item % 5]}
    columns |= {"tags": [f"t{each % 4}|u{each % 7}" for each in item], "seen_at": 1.7e9 + qid * 86_400.0}
    columns |= {"shown": np.tile(np.arange(length), lists), "vector": list(random.normal(size=(rows, 3)))}
    return pd.DataFrame(columns).sample(frac=1, random_state=0)


def uneven_shards(rows):
    """Most lists have rows in several."""
    Path("shards").mkdir()
    for index, part in enumerate((rows[:7], rows[7:100], rows[100:])):
        part.to_parquet(f"shards/{index}.parquet", index=False)
    return "data.train=shards"


def flattened(state):
    """The text and the numbers of a model's fitted state."""
    numbers = []
    text = json.dumps(state, default=lambda array: numbers.append(array.astype(float).ravel()))
    return text, np.concatenate([[], *numbers])


def assert_same_fit(together, settings, count=2):
    config = load_config(None, [*SETTINGS, *settings])

    def job(group):
        splits = read_splits(config, None, group)
        fitted = fit(config, splits)
        return splits, fitted.model, fitted.history, fitted.model.score(splits.valid)

    splits, model, history, scores = job(ProcessGroup())
    held = []
    for own_splits, own, own_history, own_scores in together(job, count):
        assert fingerprint(own_splits.named().values()) == fingerprint(splits.named().values())
        assert own.spec.profiles == model.spec.profiles and own.spec.trained_lists == model.spec.trained_lists
        (text, numbers), (own_text, own_numbers) = (flattened(each.spec.fitted) for each in (model, own))
        assert own_text == text
        np.testing.assert_allclose(own_numbers, numbers, atol=1e-4)
        torch.testing.assert_close(
            own.encoder.transform.state_dict(), model.encoder.transform.state_dict(), atol=1e-3, rtol=1e-3
        )
        assert [each["loss"] for each in own_history] == pytest.approx(
            [each["loss"] for each in history], 1e-3
        )
        assert np.std(own_scores - scores) < 0.01 * np.std(scores)
        held.append(len(own_splits.train.table.features.local))
    assert sum(held) == len(splits.train.table) and max(held) < 1.4 * sum(held) / count
    return model


@pytest.mark.parametrize(
    "settings",
    [
        ["sampling.max_docs=5", "loss=listmle", "train.accumulate=2"],
        ["data.split_time=seen_at", "data.position=shown", "train.refit=true"],
    ],
    ids=["sampled", "clicks in time order"],
)
def test_a_table_of_every_kind(together, settings):
    settings = [
        "data={text: [query, title], times: seen_at}",
        uneven_shards(shop()),
        "data.split_group=null",
        *settings,
    ]
    model = assert_same_fit(together, settings, count=3)
    assert {len(record["bags"]) for record in model.spec.fitted["records"]} == {1, 2}
    assert len(model.spec.schema.by_kind()) == 6


@pytest.mark.parametrize("has_ids", [True, False])
def test_one_letor_file(together, has_ids, monkeypatch):
    monkeypatch.setattr("ltr.io.streaming.WINDOW_BYTES", 5000)
    rows = [line.split(" ", 2) for line in TRAIN.read_text().splitlines() if not line.startswith("#")]
    write("a.txt", "".join(f"{label} {query * has_ids} {rest}\n" for label, query, rest in rows))
    write("a.txt.query", "\n".join(map(str, pd.Series([row[1] for row in rows]).value_counts(sort=False))))
    assert_same_fit(together, ["data.train=a.txt"])


def test_preferences(together):
    rows = shop()[["qid", "label", "price"]].assign(doc_id=range(1200))
    pairs = rows[rows.label > 0].merge(rows[rows.label == 0], on="qid")
    pairs[["qid", "doc_id_x", "doc_id_y"]].set_axis(["qid", "winner", "loser"], axis=1).to_csv(
        "pairs.csv", index=False
    )
    assert_same_fit(together, [uneven_shards(rows.drop(columns="label")), "data.preferences=pairs.csv"])


@pytest.mark.parametrize("finetune", [False, True])
def test_a_cross_encoder(together, finetune):
    settings = [f"data={json.dumps(TEXT)}", uneven_shards(searches()), f"model.finetune={finetune}"]
    assert_same_fit(together, [*settings, f"model.pretrained={save('cross', True)}"])


def test_a_process_may_hold_no_validation_list(together):
    rows = shop()[["qid", "label", "price"]]
    rows[rows.qid == rows[rows.label > 0].qid.iloc[0]].assign(qid=999).to_csv("valid.csv", index=False)
    assert_same_fit(together, [uneven_shards(rows), "data.valid=valid.csv"])


def refusals(together, settings_of):
    def job(group):
        config = load_config(None, settings_of(group.rank))
        with pytest.raises(InputError) as error:
            fit(config, read_splits(config, None, group))
        return str(error.value)

    return together(job)


def test_every_process_refuses_a_leak(together):
    setting = uneven_shards(shop().assign(revenue=lambda rows: 3.5 * rows.label))
    assert all("'revenue' is the label" in each for each in refusals(together, lambda rank: [setting]))


@pytest.mark.parametrize(("column", "value"), [("qid", 777), ("label", 3), ("price", 9.0), ("segment", "z")])
def test_nodes_whose_files_differ_in_one_cell_are_refused(together, column, value):
    rows = shop()[["qid", "label", "price", "segment"]]
    rows.to_csv("0.csv", index=False)
    rows.loc[5, column] = value
    rows.to_csv("1.csv", index=False)
    assert all(
        "read different data" in each for each in refusals(together, lambda rank: [f"data.train={rank}.csv"])
    )


def test_more_processes_than_lists_are_refused(together):
    write("a.txt", "1 qid:1 1:1\n0 qid:1 1:2\n")
    errors = refusals(together, lambda rank: ["data={train: a.txt, valid_fraction: 0}"])
    assert all("Start fewer processes" in each for each in errors)
