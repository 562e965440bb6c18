"""Each loss as a plain loop over one list, straight from its formula."""

from itertools import permutations
from math import exp, log, log2

import numpy as np


def softmax(values):
    return [exp(value) / sum(map(exp, values)) for value in values]


def gain(label):
    return 2 ** max(label, 0) - 1


def discount(rank):
    return 1 / log2(1 + rank)


def shares(y):
    ideal = sum(gain(label) * discount(rank) for rank, label in enumerate(sorted(y, reverse=True), 1))
    return [gain(label) / ideal if ideal else 0 for label in y]


def focal(s, y, gamma=2, weighting="confidence", target="softmax", label_temperature=1, smoothing=0):
    mass = {"softmax": exp, "gain": gain, "ndcg": gain, "label": lambda label: max(label, 0)}[target]
    masses = [mass(label) ** (1 / label_temperature) for label in y]
    if not sum(masses):
        return 0
    total = 0
    for each, p in zip(masses, softmax(s), strict=True):
        t = (1 - smoothing) * each / sum(masses) + smoothing / len(s)
        total -= t * (abs(t - p) if weighting == "gap" else (1 - p) ** gamma) * log(p)
    return total * (sum(shares(y)) if target == "ndcg" else 1)


def listnet(s, y, **options):
    return focal(s, y, gamma=0, **options)


def _surprise(s, order, top_k=None):
    return sum(log(sum(exp(s[j]) for j in order[k:])) - s[i] for k, i in enumerate(order[:top_k]))


def listmle(s, y, ties="fixed", top_k=None, normalize=False):
    order = sorted(range(len(s)), key=lambda i: -y[i])
    if ties == "partial":
        agreeing = [each for each in permutations(order) if [y[i] for i in each] == [y[i] for i in order]]
        return -log(sum(exp(-_surprise(s, each)) for each in agreeing))
    return _surprise(s, order, top_k) / (len(order[:top_k]) if normalize else 1)


def mse(s, y):
    return np.mean([(score - label) ** 2 for score, label in zip(s, y, strict=True)])


def bce(s, y, top_label=1):
    targets = [min(max(label / top_label, 0), 1) for label in y]
    return np.mean(
        [t * log(1 + exp(-x)) + (1 - t) * log(1 + exp(x)) for x, t in zip(s, targets, strict=True)]
    )


def _pairs(s, y, weight, normalize):
    pairs = [(i, j) for i in range(len(s)) for j in range(len(s)) if y[i] > y[j]]
    total = sum(weight(i, j) * log(1 + exp(s[j] - s[i])) for i, j in pairs)
    return total / max(len(pairs), 1) if normalize else total


def ranknet(s, y, normalize=False):
    return _pairs(s, y, lambda i, j: 1, normalize)


def lambdaloss(s, y, mu=10, normalize=False):
    rank, share = [1 + sum(other > score for other in s) for score in s], shares(y)

    def weight(i, j):
        apart = abs(rank[i] - rank[j])
        near = discount(apart) - discount(apart + 1)
        return (share[i] - share[j]) * (abs(discount(rank[i]) - discount(rank[j])) + mu * near)

    return _pairs(s, y, weight, normalize)


def lambdarank(s, y, normalize=False):
    return lambdaloss(s, y, 0, normalize)


def approx_ndcg(s, y, temperature=1):
    ranks = [
        1 + sum(1 / (1 + exp((s[i] - s[j]) / temperature)) for j in range(len(s)) if j != i)
        for i in range(len(s))
    ]
    return -sum(share * discount(rank) for share, rank in zip(shares(y), ranks, strict=True))


def neural_ndcg(s, y, temperature=1, iterations=50):
    n = len(s)
    logits = [
        [(n + 1 - 2 * rank) * x - sum(abs(x - other) for other in s) for x in s] for rank in range(1, n + 1)
    ]
    plan = np.array([softmax([logit / temperature for logit in row]) for row in logits])
    for _ in range(iterations):
        plan /= plan.sum(0)
        plan /= plan.sum(1, keepdims=True)
    return -sum(discount(rank) * (row @ shares(y)) for rank, row in enumerate(plan, 1))


def transport_costs(y, penalty=1, same_grade=0.02):
    def cost(i, j):
        if y[i] == y[j]:
            return same_grade * (i != j)
        return abs(gain(y[i]) - gain(y[j])) / gain(max(y)) + penalty * ((y[i] > 0) != (y[j] > 0))

    return np.array([[cost(i, j) for j in range(len(y))] for i in range(len(y))], float)


def wassrank(s, y, regularization=0.2, iterations=20):
    if max(y) <= 0:
        return 0
    costs, wanted = transport_costs(y), 2 ** np.clip(y, 0, None) - 1
    plan = np.array(softmax(s))[:, None] * np.exp(-costs / regularization)
    for _ in range(iterations):
        plan *= wanted / wanted.sum() / plan.sum(0).clip(1e-300)
        plan *= (softmax(s) / plan.sum(1))[:, None]
    return (plan * costs).sum()


def supcon(embeddings, y, temperature, tolerance=0):
    z = [row / np.linalg.norm(row) for row in embeddings]
    losses = []
    for i in range(len(y)):
        others = [a for a in range(len(y)) if a != i]
        if partners := [p for p in others if abs(y[p] - y[i]) <= tolerance]:
            everyone = log(sum(exp(z[i] @ z[a] / temperature) for a in others))
            losses.append(np.mean([everyone - z[i] @ z[p] / temperature for p in partners]))
    return np.mean(losses) if losses else 0
