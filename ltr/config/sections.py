"""The `sampling` and `train` sections, and the config as a whole."""

import math
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ltr import own
from ltr.config.base import Auto, File, OneOrMore, Section
from ltr.config.data import DataConfig
from ltr.config.losses import AutoLoss, LossConfig
from ltr.config.model import ModelConfig
from ltr.feedback import Clicks
from ltr.metric_names import Convention, Metric

MetricName = Annotated[str, AfterValidator(lambda name: Metric.parse(name).name)]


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
    lr: PositiveFloat | Auto = "auto"
    """AdamW's peak learning rate."""
    finetune_lr: PositiveFloat = 6e-5
    """The peak learning rate of the cross-encoder that `model.finetune` trains."""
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
    patience: PositiveInt | Auto | None = "auto"
    """Stop after this many epochs without a better result. `null` never stops early."""
    min_gain: NonNegativeFloat | Auto = "auto"
    """For `patience`, a result is better only by this much. `auto` is 0 if `patience` is written."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """The same seed gives the same model on the same machine's CPU."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of training. `auto` takes bf16 where it is native. Scoring is always fp32."""
    init: File | None = None
    """A checkpoint to start from. Its columns, transform and architecture are kept."""
    refit: bool = False
    """Afterwards train again on train plus valid, up to the best epoch."""
    log_to: Annotated[list[Literal["tensorboard", "mlflow"]], OneOrMore] = []
    """Also send each epoch's figures to `tensorboard`, `mlflow` or both."""
    detect_anomaly: bool = False
    """Name the operation that makes a NaN. Slow."""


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
        if (self.loss.supcon or self.model.type == "attention") and not (
            self.model.hidden or own.is_own(self.model.type)
        ):
            raise ValueError("SupCon and attention act on the last hidden layer. Give model.hidden one.")
        return self

    @pydantic.model_validator(mode="after")
    def _suits_the_feedback(self) -> Self:
        data, loss = self.data, self.loss
        if data.preferences and loss.supcon:
            raise ValueError("loss.supcon groups documents by label, and preferences have none. Remove it.")
        if not all(data.feedback.name in term.supports for term in loss.terms):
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

    def allowing_own_parts(self) -> Self:
        """Whoever trains with a config has asked for the code that it names."""
        for name in (self.model.type, *self.metrics):
            own.allow(name)
        return self

    def is_over(self, history: list[dict[str, Any]]) -> bool:
        """Whether training ends after these epochs. `train` has its `auto` values resolved."""
        train, last_gain, level = self.train, 0, -math.inf
        min_gain = 0 if train.min_gain == "auto" else train.min_gain  # A run may be older than this setting.
        for record in (each for each in history if each["best"]):
            if not min_gain or (result := record.get(self.metrics[0], math.inf)) >= level + min_gain:
                last_gain, level = record["epoch"], result if min_gain else level
        return len(history) >= int(train.epochs) or len(history) - last_gain >= float(
            train.patience or math.inf
        )

    def metrics_need(self, feedback: Literal["labels", "preferences"]) -> bool:
        return any(Metric.parse(name).needs == feedback for name in self.metrics)

    def with_data(self, **settings: Any) -> Self:
        return self.model_copy(update={"data": self.data.model_copy(update=settings)})

    def with_train(self, **settings: Any) -> Self:
        return self.model_copy(update={"train": self.train.model_copy(update=settings)})
