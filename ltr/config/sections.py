"""The config's sections."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ltr.config.base import OneOrMore, Paths, Section
from ltr.config.losses import ListNet, LossConfig
from ltr.errors import InputError
from ltr.metric_names import DEFAULT_METRICS, Convention, Metric

Fraction = Annotated[float, Field(ge=0, lt=1)]
Names = Annotated[list[str], OneOrMore]


def _numbered(words: object) -> object:
    return {str(word): place for place, word in enumerate(words)} if isinstance(words, list) else words or {}


class DataConfig(Section):
    """Paths are relative to the config file."""

    train: Paths = []
    """The training file, or a list of them."""
    valid: Paths = []
    """Picks the best epoch. If absent, it is held out from `train`."""
    test: Paths = []
    """Measured once, at the end."""
    valid_fraction: Fraction = 0.2
    """The share of queries held out when there is no `valid`. With 0 the last epoch is kept."""
    split_seed: NonNegativeInt = 0
    """Decides which queries are held out."""
    split_group: str | None = None
    """A column, such as the user, whose lists stay on one side of every split."""
    split_time: str | None = None
    """A column of times or numbers. The latest lists are held out."""
    query: str | None = None
    """The column of query ids. Found by its usual names if absent."""
    label: str | None = None
    """The column of labels. Found by its usual names if absent."""
    doc: str | None = None
    """The column of document ids. Found by its usual names if absent."""
    weight: str | None = None
    """The column of query weights, for training. Found by its usual names if absent."""
    position: str | None = None
    """The column of shown positions. It is never a feature."""
    features: Names = []
    """The feature columns. By default all that have no role, except ids, dates and free text."""
    categorical: Names = []
    """Columns to embed as categories, even if they hold numbers or many values."""
    ignore: Names = []
    """Columns to leave out."""
    allow_leaks: Names = []
    """Features to train on although they give the label away."""
    grades: Annotated[dict[str, float], BeforeValidator(_numbered)] = {}
    """The number for each word label, or the words from worst to best."""
    lower_is_better: bool = False
    """Labels are places or costs. Each becomes its list's largest minus itself."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark, for a table where `1,234` could be read either way."""

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.split_group and self.split_time:
            raise ValueError("split_group and split_time are both set. Keep one.")
        return self

    def check_files(self) -> None:
        if not self.train:
            raise InputError("There is no training data. Pass --data FILE, or set data.train in the config.")
        for path in (*self.train, *self.valid, *self.test):
            if not path.exists():
                raise InputError(f"{path}: there is no such file. Paths in a config start at its folder.")


class ModelConfig(Section):
    type: Literal["mlp"] = "mlp"
    """The scorer."""
    hidden: Annotated[list[Annotated[int, Field(gt=0, le=16_384)]], OneOrMore] = [128, 128]
    """Widths of the hidden layers. `[]` gives a linear model."""
    members: int = Field(default=1, gt=0, le=256)
    """Networks trained side by side and averaged."""
    transform: Literal["quantile", "log", "standard"] = "quantile"
    """Before z-scoring, map each feature to a Gaussian by rank, take its signed log, or leave it."""
    dropout: Fraction = 0.0
    """Dropout after each hidden layer."""
    noise: NonNegativeFloat = 0.2
    """Gaussian noise on the transformed features, in training."""


class SamplingConfig(Section):
    """Training lists are redrawn each epoch, and the loss corrects for the draw."""

    negatives_per_positive: PositiveInt | None = None
    """Non-relevant documents kept for each relevant one."""
    max_docs: Annotated[int, Field(ge=2)] | None = 4096
    """The most documents of one list."""


class TrainConfig(Section):
    epochs: PositiveInt = 30
    """The most passes over the data."""
    batch_size: PositiveInt = 32
    """Lists in a forward pass."""
    accumulate: PositiveInt = 1
    """Forward passes in an update."""
    lr: PositiveFloat = 0.002
    """AdamW's peak learning rate."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's decoupled weight decay."""
    warmup_steps: NonNegativeInt = 20
    """Updates over which the rate rises to its peak."""
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    """How the rate falls after the warmup, reaching 0 at the end of `epochs`."""
    clip_norm: PositiveFloat | None = 1.0
    """The largest gradient norm."""
    averaging: NonNegativeFloat = 0.0
    """Keep a moving average of the weights over about this many epochs, and validate and save that."""
    patience: PositiveInt | None = 10
    """Stop after this many epochs without a better result. `null` never stops early."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """The same seed gives the same model on the same machine."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of the products in training. `auto` takes bf16 where it is native. Scoring is always fp32."""
    detect_anomaly: bool = False
    """Name the operation that makes a NaN. Slow."""


class Config(Section):
    data: DataConfig = Field(default_factory=DataConfig)
    model: ModelConfig = Field(default_factory=ModelConfig)
    loss: LossConfig = Field(default_factory=lambda: ListNet(name="listnet"))
    sampling: SamplingConfig = Field(default_factory=SamplingConfig)
    train: TrainConfig = Field(default_factory=TrainConfig)
    metrics: Annotated[
        list[Annotated[str, AfterValidator(lambda name: Metric.parse(name).name)]],
        Field(min_length=1),
        OneOrMore,
    ] = list(DEFAULT_METRICS)
    """Reported each epoch. The first picks the best epoch."""
    convention: Annotated[str, AfterValidator(lambda name: Convention.named(name).name)] = "default"
    """How the metrics treat gains, ties and queries with nothing relevant."""

    @model_validator(mode="after")
    def _supcon_has_a_layer(self) -> Self:
        if self.loss.supcon and not self.model.hidden:
            raise ValueError("loss.supcon acts on the last hidden layer. Give model.hidden one.")
        return self
