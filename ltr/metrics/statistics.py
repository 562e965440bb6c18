"""Confidence intervals over queries, and paired significance tests between rankers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

SIGNIFICANCE = 0.05
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None  # Half the 95% interval, by Student's t. One query gives none.

    @classmethod
    def of(cls, values: np.ndarray, significance: float = SIGNIFICANCE) -> Estimate:
        """NaN marks a query that is left out."""
        values = values[~np.isnan(values)]
        if len(values) < 2:
            return cls(float(values.sum()), None)
        critical = stdtrit(len(values) - 1, 1 - significance / 2)
        return cls(float(values.mean()), float(critical * _standard_error(values)))

    def __format__(self, sign: str) -> str:
        return f"{self.mean:{sign}.4f}" + ("" if self.margin is None else f" ± {self.margin:.4f}")


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    p: float  # Of a two-sided paired t-test, corrected by Holm's method.
    wins: int
    ties: int
    losses: int

    @property
    def verdict(self) -> str:
        return "noise" if self.p >= SIGNIFICANCE else "better" if self.estimate.mean > 0 else "worse"


def differences_from(first: np.ndarray, others: Sequence[np.ndarray]) -> list[Difference]:
    """Compare values on the same queries."""
    changes = [(other - first)[~np.isnan(other - first)] for other in others]
    changes = [np.where(np.abs(change) > _TIE_TOLERANCE, change, 0) for change in changes]
    corrected = holm(np.array([_p_value(change) for change in changes]))
    differences = []
    for change, p in zip(changes, corrected, strict=True):
        wins, ties, losses = (int((np.sign(change) == sign).sum()) for sign in (1, 0, -1))
        differences.append(Difference(Estimate.of(change), float(p), wins, ties, losses))
    return differences


def holm(p_values: np.ndarray) -> np.ndarray:
    """Raise p-values so that testing several does not make one small by luck.

    >>> holm(np.array([0.04, 0.01, 0.03]))
    array([0.06, 0.03, 0.06])
    """
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[np.argsort(order)]


def _p_value(changes: np.ndarray) -> float:
    if len(changes) < 2 or not changes.any():
        return 1.0
    error = _standard_error(changes)
    return float(2 * stdtr(len(changes) - 1, -abs(changes.mean()) / error)) if error else 0.0


def _standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
