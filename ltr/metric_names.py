"""Metrics by name, and the conventions that they are computed under."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ltr.errors import InputError, suggestion

DEFAULT_METRICS = ("ndcg@10", "ndcg@5", "ndcg@1")
PAIR_ACCURACY = "pair_accuracy"
_OPTION_OF = {"ndcg": None, "err": "max", PAIR_ACCURACY: None}
_OPTION_OF |= dict.fromkeys(("map", "mrr", "precision", "recall"), "rel")
_NEEDS_CUTOFF = ("precision", "recall", "err")
_NAME = re.compile(r"([a-z_]+)(?:\((\w+)=(\d+\.?\d*)\))?(?:@([1-9]\d{0,8}))?")


@dataclass(frozen=True)
class Metric:
    """A metric's name carries its parameters: `ndcg@10`, `map(rel=2)`, `err(max=4)@20`."""

    name: str
    kind: str
    cutoff: int | None
    option: float | None  # `rel`, the lowest relevant label, or `max`, the top of ERR's scale.

    @classmethod
    def parse(cls, text: str) -> "Metric":
        name = text.lower().replace(" ", "")
        if not (match := _NAME.fullmatch(name)):
            raise InputError(f"{text!r} is not a metric. Write one like ndcg@10, map or recall(rel=2)@20.")
        kind, option, value, cutoff = match.groups()
        if kind not in _OPTION_OF:
            raise InputError(f"There is no metric {kind!r}. {suggestion(kind, _OPTION_OF)}")
        if option and (option != _OPTION_OF[kind] or not float(value)):
            raise InputError(f"{kind} cannot take {option}={value}. See the options in docs/metrics.md.")
        if kind in _NEEDS_CUTOFF and not cutoff:
            raise InputError(f"{kind} needs a cutoff. Write it like {kind}@10.")
        if kind == PAIR_ACCURACY and cutoff:
            raise InputError(f"{kind} takes no cutoff. Drop @{cutoff}.")
        return cls(name, kind, int(cutoff) if cutoff else None, float(value) if value else None)


def needs_labels(metrics: Sequence[str]) -> bool:
    return any(name != PAIR_ACCURACY for name in metrics)


def needs_preferences(metrics: Sequence[str]) -> bool:
    return PAIR_ACCURACY in metrics


@dataclass(frozen=True)
class Convention:
    name: str
    gain: Literal["exponential", "linear"]
    nothing_relevant: Literal["skip", "one", "zero"]
    ties: Literal["mean", "input order", "document id"]

    @classmethod
    def named(cls, name: str) -> "Convention":
        if name not in CONVENTIONS:
            raise InputError(f"There is no convention {name!r}. {suggestion(name, CONVENTIONS)}")
        return CONVENTIONS[name]

    def __str__(self) -> str:
        empty = {"skip": "skipped", "one": "= 1", "zero": "= 0"}[self.nothing_relevant]
        return f"Convention {self.name}: {self.gain} gain, ties by {self.ties}, nothing relevant {empty}."


CONVENTIONS = {
    convention.name: convention
    for convention in (
        Convention("default", "exponential", "skip", "mean"),
        Convention("lightgbm", "exponential", "one", "input order"),
        Convention("sklearn", "linear", "zero", "mean"),
        Convention("trec", "linear", "zero", "document id"),
        Convention("letor", "exponential", "zero", "input order"),
    )
}
