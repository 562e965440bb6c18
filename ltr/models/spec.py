"""All that a checkpoint needs besides its tensors. A new field needs a default that suits older models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ltr.data.drift import Profile
from ltr.data.table import Schema
from ltr.metrics import Evaluator

# The data settings that say how labels are read, so that evaluation reads them as training did.
LABEL_SETTINGS = {"grades", "lower_is_better", "position", "propensity", "preferences"}


@dataclass(frozen=True)
class Architecture:
    """The config's `model` section, with nothing left `auto`."""

    type: str
    hidden: Sequence[int]
    members: int
    activation: str
    transform: str
    frequencies: Sequence[float]
    relative: bool
    embedding: int
    mute: bool
    dropout: float
    noise: float
    attention: Mapping[str, int]
    records: bool = False
    adaptive_noise: bool = False
    pretrained: Sequence[str] = field(default_factory=list)
    finetune: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    monotone: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelSpec:
    schema: Schema
    architecture: Architecture
    fitted: Any  # What `Featurizer` takes: JSON values and arrays.
    missing: Sequence[int]  # The dense features that get a missing indicator.
    positions: tuple[int, int] | None  # The first and last shown, if their bias is learned.
    label_settings: Mapping[str, Any]
    evaluator: Evaluator
    trained_lists: Mapping[str, float] = field(default_factory=dict)  # See `digests.sketch`.
    stable: Sequence[str] = ()  # The columns of categories or tags whose values must not all be new.
    profiles: Mapping[str, Profile] = field(default_factory=dict)  # Of the training data's columns.

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It never changes, and may hold millions of ids.
