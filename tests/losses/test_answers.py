import math

import numpy as np
import pytest
import torch
from scipy.optimize import linprog

from ltr import InputError, losses
from tests.losses import plain

S, Y = torch.tensor([[2, -1, 0.5, 0]], dtype=torch.float64), torch.tensor([[1, 3, 0, 2]])


@pytest.mark.parametrize(
    ("name", "options", "answer"),
    [
        ("listnet", {}, 2.795946),
        ("listnet", {"label_temperature": 2}, 2.411825),
        ("listnet", {"smoothing": 0.1}, 2.713086),
        ("listnet", {"target": "gain"}, 2.796895),
        ("listmle", {}, 5.850119),
        ("listmle", {"top_k": 2}, 5.648705),
        ("focal", {}, 2.500378),
        ("focal", {"gamma": 0}, 2.795946),
        ("focal", {"weighting": "gap"}, 1.413900),
        ("top_one_kl", {}, 1.848409),
        ("ranknet", {}, 9.365681),
        # These four are allRank's results.
        ("lambdarank", {}, 1.676479),
        ("lambdaloss", {}, 8.571060),
        ("approx_ndcg", {}, -0.596546),
        ("neural_ndcg", {}, -0.608318),
    ],
)
def test_known_answers(name, options, answer):
    assert getattr(losses, name)(S, Y, **options).item() == pytest.approx(answer, abs=3e-6)


def test_partial_ties_at_small_and_real_sizes():
    assert losses.listmle(S, torch.tensor([[1, 1, 0, 0]]), ties="partial").item() == pytest.approx(2.183712)
    value = losses.listmle(torch.zeros(1, 150), (torch.arange(150) < 50)[None], ties="partial")
    assert value.item() == pytest.approx(math.log(math.comb(150, 50)), rel=1e-5)


def test_random_ties_favour_no_place_in_the_input():
    torch.manual_seed(0)
    scores = torch.zeros(4000, 3, requires_grad=True)
    losses.listmle(scores, torch.tensor([1, 1, 0]).expand(4000, 3)).backward()
    first, second, _ = scores.grad.sum(0).tolist()
    assert first == pytest.approx(second, abs=0.03) and first < -0.3


def test_wassrank_nears_exact_transport():
    s, y = S[0].tolist(), Y[0].tolist()
    sums = np.vstack([np.kron(np.eye(4), np.ones(4)), np.kron(np.ones(4), np.eye(4))])
    exact = linprog(plain.transport_costs(y).ravel(), A_eq=sums, b_eq=plain.softmax(s) + plain.softmax(y)).fun
    errors = [
        abs(losses.wassrank(S, Y, target="softmax", regularization=each, iterations=1500) - exact)
        for each in (0.5, 0.01)
    ]
    assert errors[1] < 1e-3 < errors[0]


def test_a_matrix_loss_refuses_a_huge_list():
    with pytest.raises(InputError, match=r"sampling\.max_docs"):
        losses.neural_ndcg(torch.zeros(1, 9000), torch.ones(1, 9000))


def test_wrong_arguments_are_named():
    with pytest.raises(ValueError, match="Did you mean 'gain'"):
        losses.listnet(S, Y, target="gains")
    with pytest.raises(ValueError, match=r"\[lists, docs\]"):
        losses.listnet(S[..., None], Y)


def test_supcon_known_answer_and_plain_loop():
    z = torch.tensor([[[1, 0], [0.6, 0.8], [0, 1], [-1, 0]]])
    assert losses.supcon(z, torch.tensor([[1, 1, 0, 2]]), temperature=0.5).item() == pytest.approx(0.621451)
    random = np.random.default_rng(0)
    z, y = random.normal(size=(9, 3)), random.random(9)
    padded = torch.tensor(np.vstack([z, np.full((2, 3), np.nan)]))[None].requires_grad_()
    value = losses.supcon(padded, torch.tensor([[*y, 0.5, 0.5]]), torch.arange(11)[None] < 9, tolerance=0.1)
    assert value.item() == pytest.approx(plain.supcon(z, y, 0.1, 0.1))
    value.backward()
    assert padded.grad[0, :9].abs().sum() > 0 and not padded.grad[0, 9:].any()


def test_supcon_without_partners_is_zero():
    z = torch.eye(3)[None].requires_grad_()
    (value := losses.supcon(z, torch.tensor([[0, 1, 2]]))).backward()
    assert value == 0 and not z.grad.any()


def test_preferences_use_only_what_is_stated():
    def loss(*pairs, counts=None):
        return losses.preferences(S, torch.tensor([[0, *pair] for pair in pairs]), counts).item()

    assert loss((1, 0)) == pytest.approx(math.log(1 + math.exp(3)))
    assert loss((1, 3), (3, 0)) == pytest.approx(loss((1, 3)) + loss((3, 0)))
    assert loss((1, 0), (0, 1)) == pytest.approx(loss((1, 0)) + loss((0, 1)))
    assert loss((1, 0), counts=torch.tensor([2.0])) == pytest.approx(2 * loss((1, 0)))
    assert loss((1, 3), (1, 0), (1, 2), (3, 0), (3, 2), (0, 2)) == pytest.approx(5.850119)
