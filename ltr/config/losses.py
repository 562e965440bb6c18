"""The `loss` section: what every loss takes and declares. Each loss adds its own settings in its module."""

import pkgutil
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import pydantic
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, SerializeAsAny
from pydantic_core import PydanticCustomError

from ltr.config.base import Auto, OneOrMore, Section
from ltr.errors import suggestion
from ltr.registry import LOSSES, load

Target = Literal["softmax", "gain", "label", "ndcg"]


class SupConConfig(Section):
    """A supervised contrastive term, which draws documents of one label together."""

    weight: NonNegativeFloat = 0.1
    """The λ in loss + λ·SupCon."""
    temperature: PositiveFloat = 0.1
    """Divides the cosine similarities."""
    scope: Literal["query", "batch", "memory"] = "query"
    """Where positives and negatives come from. `memory` is the batch plus a queue of earlier documents."""
    tolerance: NonNegativeFloat = 0.0
    """Labels this close count as the same."""
    anchors: PositiveInt = 16
    """Anchors drawn from each list, or in the other scopes from each 8 lists."""
    dimensions: PositiveInt = 32
    """Width of the projection head."""
    memory: PositiveInt = 4096
    """Documents in the queue."""


class Loss(Section):
    """A subclass gives its `function` of (scores, labels, mask), and that function's options as fields."""

    name: str = "auto"
    """The loss. `auto` is `listnet`, or `listmle` on preferences."""
    weight: PositiveFloat = 1.0
    """Multiplies this loss."""
    plus: Annotated[list[Annotated[Any, BeforeValidator(lambda value: parse_loss(value))]], OneOrMore] = []
    """Further losses to add, each with its `weight`. Writing `loss` as a list does the same."""
    supcon: SupConConfig | None = None
    """Adds a contrastive term."""

    function: ClassVar[Callable[..., Any]]
    inputs: ClassVar[tuple[str, ...]] = ()  # The further fields of `Padded` that `function` takes.
    supports: ClassVar[tuple[str, ...]] = ("grades", "clicks")
    follows_gain: ClassVar[Any] = False  # Whether labels act as gains `2^y - 1`, which propensities divide.
    max_docs: ClassVar[int] = 4096  # What `sampling.max_docs: auto` stands for.

    @pydantic.model_validator(mode="after")
    def _is_flat(self) -> Self:
        if any(term.plus or term.supcon for term in self.plus):
            raise ValueError("only the first loss of a mix takes `plus` and `supcon`. Move them there.")
        return self

    @property
    def terms(self) -> list[Loss]:
        return [self, *self.plus]

    @property
    def exponentiates(self) -> bool:
        """Whether labels are exponents in it, so that linear gains must reach it as logarithms."""
        return bool(self.follows_gain) or self.options.get("target", "label") != "label"

    @property
    def options(self) -> dict[str, Any]:
        return {key: value for key, value in self if key not in Loss.model_fields}

    def __call__(self, scores: Any, lists: Any) -> Any:
        """The losses `[members, lists]` of the scores `[members, lists, docs]` of some `Padded` lists."""
        options = self.options | {name: getattr(lists, name) for name in self.inputs}
        return type(self).function(scores, lists.labels, lists.mask, **options, reduction="none")

    def best_constant(self, labels: Any) -> float | None:
        """The one score that fits all these labels best, if the loss cares about the scores' level."""
        return None


class TopOne(Loss):
    """A loss between the softmax of the scores and a target distribution."""

    target: Target = "softmax"
    """In proportion to `exp(y)`, `2^y - 1` or `y`. `ndcg` is the gain over the list's ideal DCG."""
    label_temperature: PositiveFloat = 1.0
    """Above 1 flattens the target, below 1 sharpens it."""
    smoothing: float = Field(default=0.0, ge=0, le=1)
    """The share of the target that is spread evenly."""

    inputs = ("keep",)

    @property
    def follows_gain(self) -> bool:
        return self.target in ("gain", "ndcg", "auto")


class AutoLoss(TopOne):
    """Stands for the default loss of the training data's feedback."""

    target: Target | Auto = "auto"  # type: ignore[assignment]
    """`auto` is `ndcg`, or `softmax` for labels that are logits."""

    supports = ("grades", "clicks", "preferences")

    def resolved(self, default: dict[str, str]) -> Loss:
        written = {key: value for key, value in self if value != type(self).model_fields[key].default}
        return parse_loss(default | written)


def parse_loss(value: Any) -> Loss:
    """From a name, a mapping of settings, or a list of either."""
    if isinstance(value, Loss):
        return value
    if isinstance(value, list):
        first, *others = [_as_mapping(each) for each in value] or [{}]
        return parse_loss(first | {"plus": others} if others else first)
    settings = _as_mapping(value)
    written = str(settings.get("name", "auto"))
    if ":" in written:
        return cast(Loss, pkgutil.resolve_name("ltr.losses.own:OwnLoss").model_validate(settings))
    if (name := written.lower()) != "auto" and name not in LOSSES:
        details = {"key": "name", "name": repr(written), "hint": suggestion(name, LOSSES)}
        raise PydanticCustomError("unknown_key", "there is no loss {name}. {hint}", details)
    loss: type[Loss] = AutoLoss if name == "auto" else load(LOSSES, name)
    return loss.model_validate(settings | {"name": name})


def _as_mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {} if value is None else {"name": value}


LossConfig = Annotated[SerializeAsAny[Loss], BeforeValidator(parse_loss)]
