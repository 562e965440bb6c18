"""The `loss` section: one model for each loss, with its own parameters beside its name."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic_core import PydanticCustomError

from ltr.config.base import Section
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
    supcon: SupConConfig | None = None
    """Adds a contrastive term."""

    def arguments(self) -> dict[str, Any]:
        """What the function of this name takes."""
        return self.model_dump(exclude=set(Loss.model_fields))


class _TopOne(Loss):
    target: Literal["softmax", "gain", "label"] = "softmax"
    """The target distribution is in proportion to `exp(y)`, `2^y - 1` or `y`."""
    label_temperature: PositiveFloat = 1.0
    """Above 1 flattens the target, below 1 sharpens it."""
    smoothing: float = Field(default=0.0, ge=0, le=1)
    """The share of the target that is spread evenly."""


class ListNet(_TopOne):
    name: Literal["listnet"]


class Focal(_TopOne):
    name: Literal["focal"]
    gamma: NonNegativeFloat = 2.0
    """The power of the focusing factor. 0 gives ListNet."""
    weighting: Literal["confidence", "gap"] = "confidence"
    """The factor: `1 - P`, or the distance of `P` from its target."""


class ListMLE(Loss):
    name: Literal["listmle"]
    ties: Literal["random", "fixed"] = "random"
    """Equal labels are ordered anew each epoch, or as in the input, which the model then learns."""
    top_k: PositiveInt | None = None
    """Count only the first positions."""
    normalize: bool = True
    """Divide by the number of positions."""


AnyLoss = ListNet | Focal | ListMLE
LOSSES: dict[str, type[Loss]] = {
    get_args(loss.model_fields["name"].annotation)[0]: loss for loss in get_args(AnyLoss)
}


def _by_name(value: Any) -> Any:
    if isinstance(value, Loss):
        return value
    settings = {"name": "listnet"} | (value if isinstance(value, dict) else {"name": value or "listnet"})
    name = str(settings["name"]).lower()
    if name not in LOSSES:
        details = {"key": "name", "name": repr(name), "hint": suggestion(name, LOSSES)}
        raise PydanticCustomError("unknown_key", "there is no loss {name}. {hint}", details)
    return settings | {"name": name}


LossConfig = Annotated[AnyLoss, Field(discriminator="name"), BeforeValidator(_by_name)]
