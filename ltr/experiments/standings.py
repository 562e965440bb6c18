"""Several rankers' results on the same queries, each set against the first."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from ltr.metrics import Evaluation
from ltr.metrics.statistics import Difference, Estimate, differences_from


@dataclass(frozen=True)
class Training:
    fold: int
    seed: int
    seconds: float  # With its scoring.
    result: Evaluation


@dataclass(frozen=True)
class Standing:
    name: str
    result: Evaluation
    estimates: dict[str, Estimate]
    differences: dict[str, Difference]  # Empty for the first.
    segments: Mapping[str, Evaluation] = field(default_factory=dict)
    trainings: Sequence[Training] = ()  # Fold after fold.

    @property
    def seconds(self) -> float | None:
        return fmean(each.seconds for each in self.trainings) if self.trainings else None

    @cached_property
    def seed_sd(self) -> dict[str, float]:
        """For each metric, the standard deviation over the seeds of its mean on all folds."""
        seeds = dict.fromkeys(each.seed for each in self.trainings)
        means = [pooled([each for each in self.trainings if each.seed == seed]).means for seed in seeds]
        return {metric: stdev(each[metric] or 0 for each in means) for metric in self.estimates if means[1:]}

    def summary(self) -> dict[str, Any]:
        differences = {}
        for metric, each in self.differences.items():
            differences[metric] = {"verdict": each.verdict, **asdict(each.estimate), **asdict(each)}
            del differences[metric]["estimate"]
        margins = {metric: estimate.margin for metric, estimate in self.estimates.items()}
        more: dict[str, Any] = {
            "margins": margins,
            "difference": differences or None,
            "seconds": self.seconds,
        }
        more |= (
            {"by": {name: each.summary() for name, each in self.segments.items()}} if self.segments else {}
        )
        more |= {"seed_sd": self.seed_sd} if self.seed_sd else {}
        return {"name": self.name} | self.result.summary() | more


def standings(names: list[str], results: list[Evaluation]) -> list[Standing]:
    """One standing for each ranker."""
    first, *others = results
    by_metric = {
        metric: differences_from(values, [other.per_query[metric] for other in others])
        for metric, values in first.per_query.items()
    }
    table = []
    for index, (name, result) in enumerate(zip(names, results, strict=True)):
        estimates = {metric: Estimate.of(values) for metric, values in result.per_query.items()}
        differences = {metric: each[index - 1] for metric, each in by_metric.items()} if index else {}
        table.append(Standing(name, result, estimates, differences))
    return table


def pooled(trainings: Sequence[Training]) -> Evaluation:
    """All folds' queries, with the seeds averaged within each query."""
    by_fold = [[each.result for each in seeds] for _, seeds in groupby(trainings, lambda each: each.fold)]
    first = by_fold[0][0]
    values = {
        metric: np.concatenate([np.mean([each.per_query[metric] for each in seeds], 0) for seeds in by_fold])
        for metric in first.per_query
    }
    examination = dict(sorted(point for seeds in by_fold for point in seeds[0].examination.items()))
    queries = np.concatenate([seeds[0].queries for seeds in by_fold])
    return replace(first, queries=queries, per_query=values, examination=examination)


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """The shortest of the usual forms that tells the paths apart."""
    for form in (lambda path: path.name.removesuffix(".yaml"), lambda path: "/".join(path.parts[-2:]), str):
        if len(set(names := [form(path) for path in paths])) == len(paths) and all(names):
            return names
    return [f"{path} ({index})" for index, path in enumerate(paths, 1)]
