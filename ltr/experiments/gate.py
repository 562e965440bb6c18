"""A release gate: a non-inferiority test of each candidate against the first ranker."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ltr.experiments.standings import Standing
from ltr.metrics import Evaluation
from ltr.metrics.statistics import SIGNIFICANCE, Estimate

MIN_QUERIES = 30  # Among fewer, rankers may agree by chance, and the interval would have no width.
MIN_TO_FAIL = 10
PASSED, FAILED, TOO_FEW = "passed", "failed", "too few queries"


@dataclass(frozen=True)
class Check:
    """The paired difference on all queries or on one segment's, and what it shows."""

    change: Estimate
    queries: int
    verdict: str
    needed: int | None  # About how many queries would pass with this mean and spread.

    @classmethod
    def of(cls, first: Evaluation, candidate: Evaluation, margin: float, tests: int = 1) -> Check:
        """The interval is widened for so many `tests`, by Bonferroni's method."""
        metric = next(iter(first.per_query))
        changes = candidate.per_query[metric] - first.per_query[metric]
        change, queries = Estimate.of(changes, SIGNIFICANCE / tests), int(np.isfinite(changes).sum())
        reach, room = math.inf if change.margin is None else change.margin, change.mean + margin
        if queries >= MIN_QUERIES and room >= reach:
            return cls(change, queries, PASSED, None)
        # A drop that is no noise, and probably past the margin, needs no more queries.
        if room < 0 and change.mean + reach < 0 and queries >= MIN_TO_FAIL:
            return cls(change, queries, FAILED, None)
        is_in_reach = room > 0 and change.margin is not None
        needed = max(math.ceil(queries * (reach / room) ** 2), MIN_QUERIES) if is_in_reach else None
        return cls(change, queries, TOO_FEW, needed)


@dataclass(frozen=True)
class Gate:
    """All queries together must pass. A segment stops the release only if it fails."""

    name: str
    overall: Check
    segments: Mapping[str, Check]

    @property
    def verdict(self) -> str:
        return (
            FAILED if any(each.verdict == FAILED for each in self.segments.values()) else self.overall.verdict
        )

    @classmethod
    def of(cls, first: Standing, candidate: Standing, margin: float) -> Gate:
        segments = {
            name: Check.of(result, candidate.segments[name], margin, len(first.segments))
            for name, result in first.segments.items()
        }
        return cls(candidate.name, Check.of(first.result, candidate.result, margin), segments)
