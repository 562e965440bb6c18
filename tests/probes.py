"""Small fits, and ways to watch them, that use only what the docs promise."""

import errno
import os
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch

from ltr import Ranker, losses
from ltr.registry import LOSSES
from tests.examples import SHOP, TRAIN, VALID

EVERY_LOSS = [
    *(pytest.param({"name": name}, id=name) for name in LOSSES),
    pytest.param({"name": "listmle", "ties": "partial"}, id="partial"),
    pytest.param({"name": "listnet", "plus": [{"name": "mse", "weight": 0.5}]}, id="mix"),
]
# Noise and dropout draw other numbers when the batches differ, so exact comparisons go without them.
NOISELESS = {"noise": 0, "dropout": 0}
LINEAR = {"hidden": [], "transform": "standard", "noise": 0}
# At this rate the weights stay at their start.
FROZEN = {"lr": 1e-12}
FULL_BATCH = {"batch_size": 4096}


def letor_frame(path):
    rows = [line.partition("#")[0].split() for line in path.read_text().splitlines()]
    cells = [dict(cell.split(":") for cell in [f"label:{row[0]}", *row[1:]]) for row in rows if row]
    frame = pd.DataFrame(cells).astype(float).fillna(0).astype({"qid": int})
    return frame.rename(columns=lambda name: f"x{name}" if name.isdigit() else name)


def with_an_order(rows):
    return rows[rows.groupby("qid").label.transform("nunique") > 1].reset_index(drop=True)


TRAIN_ROWS, VALID_ROWS = letor_frame(TRAIN), letor_frame(VALID)
SHOP_ROWS = with_an_order(pd.read_csv(SHOP).rename(columns={"query_id": "qid", "grade": "label"}))
# 32 lists of 8 documents.
SMALL = SHOP_ROWS[["qid", "label", "match", "price", "stars"]][:256]


def lists_of(labels, **columns):
    """One list for each sequence of labels. The feature `x` is random unless it is given."""
    qid = np.arange(len(labels)).repeat([len(each) for each in labels])
    x = np.random.default_rng(0).normal(size=len(qid))
    return pd.DataFrame({"qid": qid, "label": np.concatenate(labels), "x": x}).assign(**columns)


def fit(rows=SMALL, valid=None, *, data=None, train=None, **sections):
    """The default model after one epoch on all the rows, unless the sections say otherwise."""
    data = {"valid_fraction": 0, "allow_overlap": True} | (data or {})
    train = {"epochs": 1, "batch_size": 16, "lr": 0.02, "precision": "fp32", "device": "cpu"} | (train or {})
    held_out = {} if valid is None else {"eval_set": [(valid, "label")], "eval_qid": ["qid"]}
    return Ranker(data=data, train=train, **sections).fit(rows, "label", qid="qid", **held_out)


def predict(ranker, rows=SMALL):
    return ranker.predict(rows, qid="qid")


def curve(ranker, key):
    return [record[key] for record in ranker.history_]


def differ(one, other):
    """Whether two sets of scores are further apart than rounding and a shift can explain."""
    return np.std(one - other) > 1e-3 * np.std(one)


def assert_same_training(one, other, rows, tolerance=1e-3):
    """Adam hides the gradient's size from the scores, and the norm hides its direction, so both count."""
    for key in ("step", "loss", "grad_norm"):
        assert curve(one, key) == pytest.approx(curve(other, key), rel=tolerance), key
    scores = predict(one, rows)
    assert np.std(scores - predict(other, rows)) < 10 * tolerance * np.std(scores)


class Call(NamedTuple):
    scores: torch.Tensor
    labels: torch.Tensor
    mask: torch.Tensor
    keep: torch.Tensor | None


RECORDED = f"{__name__}:recorded_listnet"
_recordings = []


def recorded_listnet(scores, labels, mask, keep=None):
    for calls in _recordings:
        calls.append(Call(scores.detach().clone(), labels.clone(), mask.clone(), keep))
    return losses.listnet(scores, labels, mask, keep=keep, reduction="none")


@contextmanager
def recording():
    """Collects what training hands to the loss that `RECORDED` names."""
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def watch(rows=SMALL, *, model=None, **sections):
    """A ranker and its loss's calls. It has one member, so that each list is seen once an epoch."""
    with recording() as calls:
        return fit(rows, model={"members": 1} | (model or {}), loss=RECORDED, **sections), calls


def seen(calls, field):
    """One value for each document that reached the loss."""
    return torch.cat([getattr(call, field)[call.mask] for call in calls]).numpy()


@contextmanager
def full_disk_after_one_epoch(folder):
    """Leaves the run in `folder` unfinished."""
    sync = os.fsync

    def sync_until_logged(descriptor):
        log = Path(folder, "metrics.jsonl")
        if log.exists() and log.stat().st_size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", sync_until_logged)
        yield
