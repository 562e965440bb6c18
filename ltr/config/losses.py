"""The `loss` section: one model for each loss, with its own parameters beside its name."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    model_validator,
)
from pydantic_core import PydanticCustomError

from ltr.config.base import OneOrMore, Section
from ltr.errors import suggestion


class SupConConfig(Section):
    """A supervised contrastive term, which draws documents of one label together."""

    weight: NonNegativeFloat = 0.1
    """The λ in loss + λ·SupCon."""
    temperature: PositiveFloat = 0.1
    """Divides the cosine similarities."""
    scope: Literal["query", "batch", "memory"] = "query"
    """Where partners and rivals come from. `memory` is the batch plus a queue of earlier documents."""
    tolerance: NonNegativeFloat = 0.0
    """Labels this close count as the same."""
    anchors: PositiveInt = 16
    """Anchors drawn from each list, or in the other scopes from each 8 lists."""
    dimensions: PositiveInt = 32
    """Width of the projection head."""
    memory: PositiveInt = 4096
    """Documents in the queue."""


class Loss(Section):
    name: str
    """The loss."""
    weight: PositiveFloat = 1.0
    """Multiplies this loss."""
    plus: Annotated[list["LossConfig"], OneOrMore] = []
    """Further losses to add, each with its `weight`. Writing `loss` as a list does the same."""
    supcon: SupConConfig | None = None
    """Adds a contrastive term."""

    @model_validator(mode="after")
    def _is_flat(self) -> Self:
        if any(term.plus or term.supcon for term in self.plus):
            raise ValueError("only the first loss of a mix takes `plus` and `supcon`. Move them there.")
        return self

    @property
    def terms(self) -> list["Loss"]:
        return [self, *self.plus]

    @property
    def follows_gain(self) -> bool:
        by_name = self.name in ("lambdarank", "lambdaloss", "approx_ndcg", "neural_ndcg")
        return by_name or getattr(self, "target", None) in ("gain", "ndcg")

    def arguments(self) -> dict[str, Any]:
        """What the function of this name takes."""
        return self.model_dump(exclude=set(Loss.model_fields))


class _TopOne(Loss):
    target: Literal["softmax", "gain", "label", "ndcg"] = "softmax"
    """In proportion to `exp(y)`, `2^y - 1` or `y`. `ndcg` is the gain over the list's ideal DCG."""
    label_temperature: PositiveFloat = 1.0
    """Above 1 flattens the target, below 1 sharpens it."""
    smoothing: float = Field(default=0.0, ge=0, le=1)
    """The share of the target that is spread evenly."""


class ListNet(_TopOne):
    name: Literal["listnet"] = "listnet"


class Focal(_TopOne):
    name: Literal["focal"]
    gamma: NonNegativeFloat = 2.0
    """The power of `1 - P`. 0 gives ListNet."""
    weighting: Literal["confidence", "gap"] = "confidence"
    """The factor: `(1 - P)^gamma`, or the distance of `P` from its target, which takes no power."""


class _Summed(Loss):
    normalize: bool = True
    """Divide by the number of positions or pairs."""


class ListMLE(_Summed):
    name: Literal["listmle"]
    ties: Literal["random", "fixed", "partial"] = "random"
    """Equal labels are ordered anew each epoch, or as in the input, or in all ways at once."""
    top_k: PositiveInt | None = None
    """Count only the first positions."""


class Pointwise(Loss):
    name: Literal["mse", "bce"]


class Pairwise(_Summed):
    name: Literal["ranknet", "lambdarank"]


class LambdaLoss(_Summed):
    name: Literal["lambdaloss"]
    mu: NonNegativeFloat = 10.0
    """The weight of the term for near ranks. 0 gives LambdaRank."""


class ApproxNDCG(Loss):
    name: Literal["approx_ndcg"]
    temperature: PositiveFloat = 1.0
    """Divides the scores. Lower is closer to NDCG, and steeper."""


class NeuralNDCG(Loss):
    name: Literal["neural_ndcg"]
    temperature: PositiveFloat = 1.0
    """Divides the scores. Lower is closer to a true sort."""
    iterations: PositiveInt = 50
    """Of Sinkhorn's scaling."""


class WassRank(Loss):
    name: Literal["wassrank"]
    penalty: float = Field(default=1.0, ge=0, le=2)
    """Added to the cost between a relevant document and another. Gains cost at most 1."""
    same_grade: float = Field(default=0.02, ge=0, le=1)
    """The cost within a grade."""
    regularization: float = Field(default=0.2, ge=0.005)
    """The weight of the plan's entropy."""
    iterations: PositiveInt = 20
    """Of Sinkhorn's method."""


class OwnLoss(Loss):
    """A function named as `package.module:function`. Any other key is passed to it."""

    model_config = ConfigDict(extra="allow")
    name: str = Field(pattern=r"^[\w.]+:\w+$")

    @model_validator(mode="before")
    @classmethod
    def _typed(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value if key in cls.model_fields else _guessed(value) for key, value in values.items()}


def _guessed(value: Any) -> Any:
    """The YAML loader leaves scalars as text, and here no field gives their type."""
    if isinstance(value, list):
        return [_guessed(item) for item in value]
    for kind in (int, float) if isinstance(value, str) else ():
        with suppress(ValueError):
            return kind(value)
    return {"true": True, "false": False}.get(str(value).lower(), value)


BuiltIn = ListNet | Focal | ListMLE | Pointwise | Pairwise | LambdaLoss | ApproxNDCG | NeuralNDCG | WassRank
LOSSES: dict[str, type[Loss]] = {
    name: loss for loss in get_args(BuiltIn) for name in get_args(loss.model_fields["name"].annotation)
}


def _by_name(value: Any) -> Loss:
    if isinstance(value, Loss):
        return value
    if isinstance(value, list):
        first = _spelled_out(value[0] if value else None)
        return _by_name(first | {"plus": value[1:]} if len(value) > 1 else first)
    settings = _spelled_out(value)
    if "name" not in settings:
        return ListNet.model_validate(settings)
    if ":" in (name := str(settings["name"])):
        return OwnLoss.model_validate(settings)
    if name.lower() not in LOSSES:
        details = {"key": "name", "name": repr(name), "hint": suggestion(name.lower(), LOSSES)}
        raise PydanticCustomError("unknown_key", "there is no loss {name}. {hint}", details)
    return LOSSES[name.lower()].model_validate(settings | {"name": name.lower()})


def _spelled_out(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {} if value is None else {"name": value}


LossConfig = Annotated[SerializeAsAny[Loss], BeforeValidator(_by_name)]
