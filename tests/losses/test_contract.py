"""What every loss promises. A new loss adds a line to CASES and a loop to plain.py."""

from functools import partial

import pytest
import torch

from ltr import losses
from ltr.losses import tiles
from ltr.registry import LOSSES
from tests.losses import plain

CASES = [
    ("listnet", {}),
    ("listnet", {"label_temperature": 2, "smoothing": 0.1}),
    ("listnet", {"target": "gain", "smoothing": 0.1}),
    ("listnet", {"target": "label"}),
    ("listnet", {"target": "ndcg"}),
    ("focal", {}),
    ("focal", {"gamma": 0.5}),
    ("focal", {"weighting": "gap", "target": "gain"}),
    ("listmle", {"ties": "fixed"}),
    ("listmle", {"ties": "fixed", "top_k": 2, "normalize": True}),
    ("listmle", {"ties": "partial"}),
    ("mse", {}),
    ("bce", {"top_label": 3}),
    ("ranknet", {}),
    ("ranknet", {"normalize": True}),
    ("lambdarank", {"normalize": True}),
    ("lambdaloss", {}),
    ("approx_ndcg", {"temperature": 0.5}),
    ("neural_ndcg", {"iterations": 5}),
    ("wassrank", {"iterations": 5}),
]


def each_loss(*, but=()):
    cases = [case for case in CASES if case[0] not in but and case[1].get("ties") not in but]
    functions = [partial(getattr(losses, name), **options, reduction="none") for name, options in cases]
    return pytest.mark.parametrize(
        "loss", functions, ids=[f"{name}{options or ''}" for name, options in cases]
    )


def batch(seed=0):
    random = torch.Generator().manual_seed(seed)
    scores = torch.randn(5, 6, generator=random, dtype=torch.float64)
    labels = torch.randint(-1, 4, (5, 6), generator=random).double()
    mask = torch.arange(6) < torch.tensor([6, 4, 1, 5, 2])[:, None]
    return scores, labels, mask.gather(1, torch.rand(5, 6, generator=random).argsort())


def with_gradient(loss, scores, *rest):
    scores = scores.clone().requires_grad_()
    values = loss(scores, *rest)
    return values.detach(), torch.autograd.grad(values.sum(), scores)[0]


def test_every_configurable_loss_is_held_to_the_contract():
    assert {name for name, _ in CASES} == set(LOSSES)


@each_loss()
@pytest.mark.parametrize("seed", range(3))
def test_equals_the_plain_loop(loss, seed):
    scores, labels, mask = batch(seed)
    options = {key: value for key, value in loss.keywords.items() if key != "reduction"}
    expected = [
        getattr(plain, loss.func.__name__)(s[real].tolist(), y[real].tolist(), **options)
        for s, y, real in zip(scores, labels, mask, strict=True)
    ]
    assert loss(scores, labels, mask).tolist() == pytest.approx(expected, abs=1e-6)


@each_loss()
@pytest.mark.parametrize("junk", [torch.nan, torch.inf, -1e9, 7.0])
def test_padding_changes_nothing(loss, junk):
    scores, labels, mask = batch()
    values, gradient = with_gradient(loss, scores, labels, mask)
    wider = torch.nn.functional.pad(mask, (0, 3))
    padded = [torch.nn.functional.pad(each, (0, 3)).where(wider, junk) for each in (scores, labels)]
    padded_values, padded_gradient = with_gradient(loss, *padded, wider)
    torch.testing.assert_close(padded_values, values)
    torch.testing.assert_close(padded_gradient[:, :6], gradient)
    assert not padded_gradient[~wider].any()


@each_loss(but=["fixed"])
def test_order_of_documents_does_not_matter(loss):
    scores, labels, mask = batch()
    scores[0, 1] = scores[0, 2]
    order = [3, 2, 5, 1, 0, 4]
    torch.testing.assert_close(
        loss(scores[:, order], labels[:, order], mask[:, order]), loss(scores, labels, mask)
    )


@each_loss(but=["mse", "bce"])
def test_a_shift_changes_nothing(loss):
    scores, labels, mask = batch()
    torch.testing.assert_close(loss(scores - 50, labels, mask), loss(scores, labels, mask))


@each_loss()
def test_extremes_stay_finite(loss):
    scores = torch.tensor(
        [[1e4, -1e4, 0], [120, 0, -1], [1, 2, 3], [3, 0, 0], [1, 2, 3], [1, 2, 3], [1e4, 0, 0]]
    )
    labels = torch.tensor([[0, 2, 1], [0, 1, 2], [1e4, 0, 9e3], [1, 0, 0], [2, 2, 2], [1, 0, 2], [1, 0, 0]])
    mask = torch.arange(3) < torch.tensor([3, 3, 3, 1, 3, 0, 3])[:, None]
    values, gradient = with_gradient(loss, scores, labels, mask)
    assert values.isfinite().all() and gradient.isfinite().all()
    assert values[5] == 0


@each_loss(but=["approx_ndcg", "neural_ndcg", "wassrank"])
def test_a_buried_best_document_is_pulled_up(loss):
    _, gradient = with_gradient(loss, torch.tensor([[-40.0, 0, 0.5, 1]]), torch.tensor([[3.0, 0, 1, 0]]))
    assert gradient[0, 0] < -0.01


@each_loss()
def test_gradcheck(loss):
    scores, labels, mask = batch()
    assert torch.autograd.gradcheck(lambda s: loss(s, labels, mask), scores.requires_grad_(), fast_mode=True)


@each_loss()
def test_members_are_scored_apart_and_in_float32(loss):
    scores, labels, mask = batch()
    members = torch.stack([scores, -scores]).bfloat16()
    together = loss(members, labels, mask)
    assert together.dtype == torch.float32
    torch.testing.assert_close(together[1], loss(members[1].float(), labels, mask))


@each_loss()
def test_reductions_and_the_optional_mask(loss):
    scores, labels, _ = batch()
    each = loss(scores, labels, torch.ones(5, 6, dtype=torch.bool))
    torch.testing.assert_close(loss(scores, labels, reduction="mean"), each.mean())
    torch.testing.assert_close(loss(scores, labels, reduction="sum"), each.sum())


@each_loss(but=["listnet", "focal", "listmle", "mse", "bce"])
def test_tiles_change_nothing(loss, monkeypatch):
    whole = with_gradient(loss, *batch())
    monkeypatch.setattr(tiles, "_CPU_CELLS", 8)
    torch.testing.assert_close(with_gradient(loss, *batch()), whole)
