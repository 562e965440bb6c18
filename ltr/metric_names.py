"""What a metric declares, how its name is parsed, and the conventions that it is computed under."""

import pkgutil
import re
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ltr import own
from ltr.errors import InputError, suggestion
from ltr.registry import METRICS, load

DEFAULT_METRICS = ("ndcg@10", "ndcg@5", "ndcg@1")
_NAME = re.compile(r"([a-z_]+)(?:\((\w+)=(\d+\.?\d*)\))?(?:@([1-9]\d{0,8}))?")


@dataclass(frozen=True)
class Metric:
    """A metric's name carries its parameters: `ndcg@10`, `map(rel=2)`, `err(max=4)@20`."""

    name: str
    cutoff: int | None
    option: float | None

    option_name: ClassVar[str | None] = None
    takes_cutoff: ClassVar[Literal["optional", "required", "no"]] = "optional"
    needs: ClassVar[Literal["labels", "preferences"]] = "labels"
    corrects_position_bias: ClassVar[bool] = False

    def __call__(self, ranking: Any) -> Any:
        """One value for each list of a `Ranking`, higher being better. NaN leaves a list out."""
        raise NotImplementedError

    @staticmethod
    def parse(text: str) -> Metric:
        if match := re.fullmatch(rf"{own.NAME}(?:@([1-9]\d*))?", text):
            own_metric: type[Metric] = pkgutil.resolve_name("ltr.metrics.own:OwnMetric")
            return own_metric(text, int(match[1]) if match[1] else None, None)
        name = text.lower().replace(" ", "")
        if not (match := _NAME.fullmatch(name)):
            raise InputError(f"{text!r} is not a metric. Write one like ndcg@10, map or recall(rel=2)@20.")
        kind, option, value, cutoff = match.groups()
        metric: type[Metric] = load(METRICS, kind, "metric")
        if option and (option != metric.option_name or not float(value)):
            raise InputError(f"{kind} cannot take {option}={value}. See the options in docs/metrics.md.")
        if metric.takes_cutoff == "required" and not cutoff:
            raise InputError(f"{kind} needs a cutoff. Write it like {kind}@10.")
        if metric.takes_cutoff == "no" and cutoff:
            raise InputError(f"{kind} takes no cutoff. Drop @{cutoff}.")
        return metric(name, int(cutoff) if cutoff else None, float(value) if value else None)


@dataclass(frozen=True)
class Convention:
    name: str
    gain: Literal["exponential", "linear"]
    nothing_relevant: Literal["skip", "one", "zero"]
    ties: Literal["mean", "input order", "document id"]
    discount_offset: int = 1  # NDCG divides by log2(rank + offset), and never by less than 1.
    short_lists_score_zero: bool = False  # In NDCG, for a list that is shorter than the cutoff.
    map_within_cutoff: bool = False  # MAP@k divides by at most k, and not by all relevant documents.
    map_by_threshold: bool = False  # In MAP, tied documents all get the precision at the tie's end.

    @staticmethod
    def named(name: str) -> Convention:
        if name not in CONVENTIONS:
            raise InputError(f"There is no convention {name!r}. {suggestion(name, CONVENTIONS)}")
        return CONVENTIONS[name]

    def __str__(self) -> str:
        empty = {"skip": "skipped", "one": "= 1", "zero": "= 0"}[self.nothing_relevant]
        return f"Convention {self.name}: {self.gain} gain, ties by {self.ties}, nothing relevant {empty}."


_CONVENTIONS = (
    Convention("default", "exponential", "skip", "mean"),
    Convention("lightgbm", "exponential", "one", "input order", map_within_cutoff=True),
    Convention("sklearn", "linear", "zero", "mean", map_by_threshold=True),
    Convention("trec", "linear", "zero", "document id"),
    Convention("letor", "exponential", "zero", "input order", 0, short_lists_score_zero=True),
)
CONVENTIONS = {convention.name: convention for convention in _CONVENTIONS}
