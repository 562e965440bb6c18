"""The config's sections."""

import math
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ltr.config.base import Auto, File, OneOrMore, Paths, Section
from ltr.config.losses import AutoLoss, LossConfig
from ltr.errors import InputError, suggestion
from ltr.feedback import Clicks, Grades, Preferences
from ltr.metric_names import Convention, Metric
from ltr.registry import BACKBONES, KINDS

Fraction = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(gt=0, le=16_384)]
Names = Annotated[list[str], OneOrMore]
MetricName = Annotated[str, AfterValidator(lambda name: Metric.parse(name).name)]
# Settings that name a column which is never needed for scoring.
CLICK_ROLES = ("position", "propensity")
TRAINING_ROLES = ("weight", *CLICK_ROLES, "split_group", "split_time")


def _numbered(words: object) -> object:
    return {str(word): grade for grade, word in enumerate(words)} if isinstance(words, list) else words or {}


class DataConfig(Section):
    """Paths are relative to the config file. Each kind of column is also a key, which declares columns."""

    model_config = pydantic.ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Names] = Field(init=False)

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
    """The column of shown positions. Naming it corrects for position bias. It is never a feature."""
    propensity: str | None = None
    """The column of each row's examination propensity. Clicks are weighted by its inverse."""
    min_propensity: float = Field(default=0.05, gt=0, le=1)
    """Propensities, given or learned, are raised to this before they are inverted."""
    preferences: File | None = None
    """A table of query, winner, loser and an optional count, to learn from instead of labels."""
    label_file: File | None = None
    """Labels that replace the training data's, one a row, such as another model's scores."""
    features: Names = []
    """The feature columns. By default all that have no role, except ids, dates and free text."""
    categorical: Names = []
    """Columns to embed as categories, even if they hold numbers or many values."""
    ignore: Names = []
    """Columns to leave out."""
    allow_leaks: Names = []
    """Features to train on although they give the label away."""
    grades: Annotated[dict[str, float], pydantic.BeforeValidator(_numbered)] = {}
    """The number for each word label, or the words from worst to best."""
    lower_is_better: bool = False
    """Labels are ranks or costs. Each becomes its list's largest minus itself."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark, for a table where `1,234` could be read either way."""

    @pydantic.model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.split_group and self.split_time:
            raise ValueError("split_group and split_time are both set. Keep one.")
        if self.preferences and (self.label_file or self.position or self.propensity):
            raise ValueError("preferences replace labels, so take no label_file, position or propensity.")
        return self

    @classmethod
    def _takes(cls, key: str) -> bool:
        return key in cls.model_fields or key in KINDS

    @property
    def declared(self) -> dict[str, str]:
        """The kind of each column that is declared to have one."""
        return {name: kind for kind in KINDS for name in getattr(self, kind, ())}

    @property
    def feedback(self) -> type[Grades]:
        return Preferences if self.preferences else Clicks if self.position or self.propensity else Grades

    def check_files(self) -> None:
        if not self.train:
            raise InputError("There is no training data. Pass --data FILE, or set data.train in the config.")
        for path in filter(None, (*self.train, *self.valid, *self.test, self.preferences, self.label_file)):
            if not path.exists():
                raise InputError(f"{path}: there is no such file. Paths in a config start at its folder.")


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
    if name not in BACKBONES:
        raise ValueError(f"there is no backbone {name!r}. {suggestion(name, BACKBONES)}")
    return name


class ModelConfig(Section):
    type: Annotated[str, AfterValidator(_backbone)] = "mlp"
    """The backbone: `mlp`, or `attention`, which scales it by self-attention over the list."""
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
    """Stop using a column of over 100 categories once validation is clearly better without it."""
    dropout: Fraction | Auto = "auto"
    """Dropout after each hidden layer."""
    noise: NonNegativeFloat | Auto = "auto"
    """Gaussian noise on the transformed features, in training."""
    attention: AttentionConfig = Field(default_factory=AttentionConfig)


class SamplingConfig(Section):
    """Training lists are redrawn each epoch, and the loss corrects for the draw."""

    negatives_per_positive: PositiveInt | None = None
    """Non-relevant documents kept for each relevant one."""
    max_docs: Annotated[int, Field(ge=2)] | Auto | None = "auto"
    """The most documents of one list. `auto` is 4,096, or 256 for `neural_ndcg` and `wassrank`."""


class TrainConfig(Section):
    epochs: PositiveInt | Auto = "auto"
    """The most passes over the data."""
    batch_size: PositiveInt | Auto = "auto"
    """Lists in a forward pass. Several processes share them."""
    accumulate: PositiveInt = 1
    """Forward passes in an update."""
    lr: PositiveFloat = 0.003
    """AdamW's peak learning rate."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's decoupled weight decay."""
    warmup_steps: NonNegativeInt | Auto = "auto"
    """Updates over which the rate rises to its peak."""
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    """How the rate falls after the warmup, reaching 0 at the end of `epochs`."""
    clip_norm: PositiveFloat | None = 1.0
    """The largest gradient norm."""
    averaging: NonNegativeFloat = 2.0
    """Keep a moving average of the weights over about this many epochs, and validate and save that."""
    patience: PositiveInt | None = 10
    """Stop after this many epochs without a better result. `null` never stops early."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """The same seed gives the same model on the same machine."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of training. `auto` takes bf16 where it is native. Scoring is always fp32."""
    init: File | None = None
    """A checkpoint to start from. Its columns, transform and architecture are kept."""
    refit: bool = False
    """Afterwards train again on train plus valid, up to the best epoch."""
    detect_anomaly: bool = False
    """Name the operation that makes a NaN. Slow."""

    def is_over(self, epochs_done: int, best_epoch: int) -> bool:
        """For a config whose `auto` values are resolved."""
        return epochs_done >= int(self.epochs) or epochs_done - best_epoch >= (self.patience or math.inf)


class Config(Section):
    data: DataConfig = Field(default_factory=DataConfig)
    model: ModelConfig = Field(default_factory=ModelConfig)
    loss: LossConfig = Field(default_factory=AutoLoss)
    sampling: SamplingConfig = Field(default_factory=SamplingConfig)
    train: TrainConfig = Field(default_factory=TrainConfig)
    metrics: Annotated[list[MetricName], Field(min_length=1), OneOrMore] = Field(
        default_factory=lambda sections: list(sections.get("data", DataConfig()).feedback.default_metrics)
    )
    """Reported each epoch. The first picks the best epoch."""
    convention: Annotated[str, AfterValidator(lambda name: Convention.named(name).name)] = "default"
    """How the metrics treat gains, ties and queries with nothing relevant."""

    @pydantic.model_validator(mode="after")
    def _has_a_layer(self) -> Self:
        if (self.loss.supcon or self.model.type == "attention") and not self.model.hidden:
            raise ValueError("SupCon and attention act on the last hidden layer. Give model.hidden one.")
        return self

    @pydantic.model_validator(mode="after")
    def _suits_the_feedback(self) -> Self:
        data, loss = self.data, self.loss
        is_supported = all(data.feedback.name in term.supports for term in loss.terms)
        if not is_supported or (data.preferences and loss.supcon):
            raise ValueError(f"this loss cannot learn from {data.feedback.name}. Use listmle or ranknet.")
        if not data.preferences and "pair_accuracy" in self.metrics:
            raise ValueError("pair_accuracy is measured on preferences. Name them in data.preferences.")
        if self.train.refit and data.label_file and data.valid:
            raise ValueError("train.refit would mix data.label_file's labels with valid's own. Drop one.")
        if data.feedback is Clicks and not Metric.parse(self.metrics[0]).corrects_position_bias:
            raise ValueError("Only NDCG is corrected for position bias. Put one first in `metrics`.")
        if data.propensity and not all(term.follows_gain for term in loss.terms):
            raise ValueError(
                "data.propensity divides gains, so it needs a loss that follows them: listnet or focal with "
                "the target gain or ndcg, lambdarank, lambdaloss, approx_ndcg or neural_ndcg."
            )
        return self

    def metrics_need(self, feedback: Literal["labels", "preferences"]) -> bool:
        return any(Metric.parse(name).needs == feedback for name in self.metrics)

    def with_data(self, **settings: Any) -> Self:
        return self.model_copy(update={"data": self.data.model_copy(update=settings)})

    def with_train(self, **settings: Any) -> Self:
        return self.model_copy(update={"train": self.train.model_copy(update=settings)})
