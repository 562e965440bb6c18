"""The config's sections."""

from typing import Annotated, Any, Literal, Self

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

from ltr.config.base import File, OneOrMore, Paths, Section
from ltr.config.losses import ListNet, LossConfig
from ltr.errors import InputError
from ltr.metric_names import DEFAULT_METRICS, PAIR_ACCURACY, Convention, Metric

Fraction = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(gt=0, le=16_384)]
Names = Annotated[list[str], OneOrMore]
# Settings that name a column which only training and its splits read.
TRAINING_ROLES = ("weight", "position", "propensity", "split_group", "split_time")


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
    """The column of shown positions. Naming it corrects for position bias. It is never a feature."""
    propensity: str | None = None
    """The column of each row's chance of being looked at. Clicks are weighed by its inverse."""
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
    grades: Annotated[dict[str, float], BeforeValidator(_numbered)] = {}
    """The number for each word label, or the words from worst to best."""
    lower_is_better: bool = False
    """Labels are places or costs. Each becomes its list's largest minus itself."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark, for a table where `1,234` could be read either way."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.split_group and self.split_time:
            raise ValueError("split_group and split_time are both set. Keep one.")
        if self.preferences and (self.label_file or self.position or self.propensity):
            raise ValueError(
                "preferences replace labels, so they take no label_file, position or propensity."
            )
        return self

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

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads.")
        return self


class ModelConfig(Section):
    type: Literal["mlp", "attention"] = "mlp"
    """`attention` scales the last hidden layer by what self-attention reads in the whole list."""
    hidden: Annotated[list[Width], OneOrMore] = [64, 64]
    """Widths of the hidden layers. `[]` gives a linear model."""
    members: int = Field(default=1, gt=0, le=256)
    """Networks trained side by side and averaged."""
    activation: Literal["relu", "silu"] = "relu"
    """After each hidden layer."""
    transform: Literal["quantile", "log", "standard"] = "quantile"
    """Before z-scoring, map each feature to a Gaussian by rank, take its signed log, or leave it."""
    frequencies: Annotated[list[PositiveFloat], OneOrMore, Field(max_length=32)] = []
    """For each f, the network also reads `sin(f z)` and `cos(f z)` of each transformed feature z."""
    relative: bool = False
    """The network also reads each feature z-scored within its list."""
    embedding: Width = 8
    """The size of a category's vector."""
    mute: bool = True
    """Stop using a column of over 100 categories once validation is clearly better without it."""
    dropout: Fraction = 0.0
    """Dropout after each hidden layer."""
    noise: NonNegativeFloat = 0.0
    """Gaussian noise on the transformed features, in training."""
    attention: AttentionConfig = Field(default_factory=AttentionConfig)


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
    """Lists in a forward pass. Several processes share them."""
    accumulate: PositiveInt = 1
    """Forward passes in an update."""
    lr: PositiveFloat = 0.003
    """AdamW's peak learning rate."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's decoupled weight decay."""
    warmup_steps: NonNegativeInt = 20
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
    """Of the products in training. `auto` takes bf16 where it is native. Scoring is always fp32."""
    init: File | None = None
    """A checkpoint to start from. Its columns, transform and network's shape are kept."""
    refit: bool = False
    """Afterwards train again on train plus valid, up to the best epoch."""
    detect_anomaly: bool = False
    """Name the operation that makes a NaN. Slow."""

    def is_over(self, epochs_done: int, best_epoch: int) -> bool:
        return epochs_done >= self.epochs or epochs_done - best_epoch >= (self.patience or self.epochs)


def _default_metrics(sections: dict[str, Any]) -> list[str]:
    return [PAIR_ACCURACY] if sections.get("data", DataConfig()).preferences else list(DEFAULT_METRICS)


class Config(Section):
    data: DataConfig = Field(default_factory=DataConfig)
    model: ModelConfig = Field(default_factory=ModelConfig)
    loss: LossConfig = Field(default_factory=ListNet)
    sampling: SamplingConfig = Field(default_factory=SamplingConfig)
    train: TrainConfig = Field(default_factory=TrainConfig)
    metrics: Annotated[
        list[Annotated[str, AfterValidator(lambda name: Metric.parse(name).name)]],
        Field(min_length=1),
        OneOrMore,
    ] = Field(default_factory=_default_metrics)
    """Reported each epoch. The first picks the best epoch."""
    convention: Annotated[str, AfterValidator(lambda name: Convention.named(name).name)] = "default"
    """How the metrics treat gains, ties and queries with nothing relevant."""

    @model_validator(mode="after")
    def _has_a_layer(self) -> Self:
        if (self.loss.supcon or self.model.type == "attention") and not self.model.hidden:
            raise ValueError("SupCon and attention act on the last hidden layer. Give model.hidden one.")
        return self

    @model_validator(mode="after")
    def _fits_the_labels(self) -> Self:
        data, loss = self.data, self.loss
        if data.preferences:
            names = {term.name for term in loss.terms if "name" in term.model_fields_set}
            if loss.supcon or names - {"listmle", "ranknet"}:
                raise ValueError("data.preferences gives no labels. Use listmle or ranknet, without supcon.")
        elif PAIR_ACCURACY in self.metrics:
            raise ValueError(f"{PAIR_ACCURACY} is measured on preferences. Name them in data.preferences.")
        if self.train.refit and data.label_file and data.valid:
            raise ValueError("train.refit would mix data.label_file's labels with valid's own. Drop one.")
        if (data.position or data.propensity) and not self.metrics[0].startswith("ndcg"):
            raise ValueError("Only NDCG is corrected for position bias. Put one first in `metrics`.")
        if (
            data.propensity
            and "name" in loss.model_fields_set
            and not all(t.follows_gain for t in loss.terms)
        ):
            raise ValueError(
                "data.propensity divides gains, so it needs a loss that follows them: listnet or focal with "
                "the target gain or ndcg, lambdarank, lambdaloss, approx_ndcg or neural_ndcg."
            )
        return self
