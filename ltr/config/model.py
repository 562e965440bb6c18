"""The `model` section."""

import re
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ltr import own
from ltr.config.base import Auto, Fraction, OneOrMore, Section, guess_type
from ltr.errors import suggestion
from ltr.registry import BACKBONES

Width = Annotated[int, Field(gt=0, le=16_384)]
# The settings that only the built-in backbones read, as they stand with another.
OWN_BACKBONE: dict[str, Any] = {"hidden": [], "members": 1, "activation": "relu", "dropout": 0.0}


class AttentionConfig(Section):
    """Read when `model.type` is `attention`."""

    layers: int = Field(default=1, gt=0, le=64)
    """Blocks of self-attention."""
    heads: PositiveInt = 2
    """Heads in each block."""
    width: Width = 32
    """The size of a document's vector, a multiple of `heads`."""

    @pydantic.model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads.")
        return self


def _backbone(name: str) -> str:
    if name not in BACKBONES and not re.fullmatch(own.NAME, name):
        raise ValueError(f"there is no backbone {name!r}. {suggestion(name, BACKBONES)}")
    return name


def _directions(given: object) -> object:
    """Also takes LightGBM's 1, -1 and 0."""
    if not isinstance(given, dict):
        return given or {}
    words = {"1": "increasing", "+1": "increasing", "-1": "decreasing"}
    return {str(name): words.get(str(each), each) for name, each in given.items() if str(each) != "0"}


class ModelConfig(Section):
    type: Annotated[str, AfterValidator(_backbone)] = "mlp"
    """The backbone: `mlp`, `attention`, which scales it by self-attention, or your own `module:Class`."""
    options: Annotated[dict[str, Any], BeforeValidator(guess_type)] = {}
    """Further arguments of your own backbone's class."""
    hidden: Annotated[list[Width], OneOrMore] | Auto = "auto"
    """Widths of the hidden layers. `[]` gives a linear model."""
    members: Annotated[int, Field(gt=0, le=256)] | Auto = "auto"
    """The size of the ensemble, whose scores are averaged."""
    activation: Literal["relu", "silu", "auto"] = "auto"
    """After each hidden layer."""
    transform: Literal["quantile", "log", "standard"] = "quantile"
    """Before z-scoring, map each feature to a Gaussian by rank, take its signed log, or leave it."""
    frequencies: Annotated[list[PositiveFloat], OneOrMore, Field(max_length=32)] | Auto = "auto"
    """For each f, the network also reads `sin(f z)` and `cos(f z)` of each transformed feature z."""
    relative: bool | Auto = "auto"
    """The network also reads each feature z-scored within its list."""
    embedding: Width = 8
    """The size of a category's embedding."""
    mute: bool = True
    """Use the embeddings of a column of over 100 values only in products, where they cannot memorise much."""
    records: bool = True
    """Keep the out-of-fold mean label and the count of each id, tag and word, and of their pairs."""
    dropout: Fraction | Auto = "auto"
    """Dropout after each hidden layer."""
    noise: NonNegativeFloat | Auto = "auto"
    """Gaussian noise on the transformed features, in training."""
    adaptive_noise: bool | Auto = "auto"
    """Spare strong features that noise. `auto` does unless `noise` is written."""
    monotone: Annotated[dict[str, Literal["increasing", "decreasing"]], BeforeValidator(_directions)] = {}
    """Numeric columns in which the score must be `increasing` or `decreasing`."""
    pretrained: Annotated[list[str], OneOrMore] = []
    """Cross-encoders and sentence encoders that read the text, by Hugging Face name or folder."""
    finetune: bool = False
    """Train the first cross-encoder among them with the rest of the model."""
    attention: AttentionConfig = Field(default_factory=AttentionConfig)

    @pydantic.model_validator(mode="after")
    def _can_be_monotone(self) -> Self:
        if self.monotone and self.type != "mlp":
            raise ValueError(f"monotone cannot be guaranteed with the backbone {self.type}. Use mlp.")
        if self.monotone and self.activation == "silu":
            raise ValueError("monotone needs an activation that never falls, and silu does. Use relu.")
        return self
