import numpy as np
import pytest
import torch

from ltr import losses
from ltr.batching.sampling import Sampler

LABELS = np.array([2] * 2 + [1] * 6 + [0] * 72, np.float32)


def draws(count, negatives_per_positive=None, max_docs=None):
    sampler, random = (
        Sampler(LABELS, np.array([0, 80]), negatives_per_positive, max_docs),
        np.random.default_rng(0),
    )
    return np.stack([sampler.draw(random) for _ in range(count)])


def test_relevant_documents_stay_and_others_are_redrawn():
    keep = draws(2, negatives_per_positive=2)
    assert (keep[:, :8] == 1).all()
    assert sorted(keep[0, 8:]) == pytest.approx([0] * 56 + [16 / 72] * 16)
    assert (keep[0] != keep[1]).any()


def test_max_docs_draws_within_grades_at_the_stated_chances():
    keep = draws(3000, max_docs=9)
    assert ((keep > 0).sum(1) == 9).all() and (keep[:, :2] == 1).all()
    assert (keep > 0).mean(0) == pytest.approx(keep.max(0), abs=0.03)


@pytest.mark.parametrize("name", ["listnet", "focal", "listmle", "ranknet", "mse", "bce"])
def test_the_correction_brings_the_mean_gradient_near_the_whole_lists(name):
    torch.manual_seed(0)
    keep = torch.from_numpy(draws(3000, negatives_per_positive=2))
    labels = torch.from_numpy(LABELS).expand_as(keep)
    scores = (0.5 * torch.randn(80) + 0.5 * labels[0]).requires_grad_()

    def gradient(mask=None, **correction):
        loss = getattr(losses, name)(scores.expand_as(keep), labels, mask, **correction)
        return torch.autograd.grad(loss, scores)[0]

    whole = gradient()
    assert (gradient(keep > 0, keep=keep) - whole).norm() < (gradient(keep > 0) - whole).norm() / 3
