"""A new model for some training data."""

from collections.abc import Sequence

import numpy as np
import torch

from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.data.digests import sketch
from ltr.data.drift import profiles_of
from ltr.metrics import Evaluator
from ltr.models.fitting import TrainingFeatures
from ltr.models.monotone import constrain
from ltr.models.pretrained.source import read_pretrained
from ltr.models.scorer import Scorer
from ltr.models.spec import LABEL_SETTINGS, Architecture, ModelSpec

_CALIBRATION_ROWS = 200


def evaluator_for(config: Config, train: Dataset) -> Evaluator:
    top_label = 0.0 if train.feedback.labels is None else float(train.labels.max())
    return Evaluator(top_label=top_label).configured(config)


def build_model(
    config: Config, train: Dataset, features: TrainingFeatures, start: Scorer | None, stable: Sequence[str]
) -> Scorer:
    """Random weights behind a transform that is fitted to `features`, or `start`'s weights and transform."""
    record, sample = config.model_dump(mode="json"), features.sample()
    missing = start.spec.missing if start else np.flatnonzero(np.isnan(sample).any(0)).tolist()
    shown = train.feedback.biased_positions
    positions = None if shown is None else (int(shown.min()), int(shown.max()))
    architecture, evaluator = Architecture(**record["model"]), evaluator_for(config, train)
    label_settings = {key: record["data"][key] for key in sorted(LABEL_SETTINGS)}
    label_settings |= {"label": config.data.outcomes} if config.data.outcomes else {}
    seen = {**(start.spec.trained_lists if start else {}), **sketch(train)}
    spec = ModelSpec(
        train.table.schema,
        architecture,
        features.fitted,
        missing,
        positions,
        label_settings,
        evaluator,
        seen,
        stable,
        profiles_of(train),
    )

    model = Scorer(spec, record)
    if model.position_bias and shown is not None:
        model.position_bias.initialize(train, shown)
    if start is None:
        model.encoder.transform.fit(sample)
        constrain(model)
        terms = [] if config.data.preferences else config.loss.terms
        constants = (term.best_constant(train.labels) for term in terms)
        model.head.offset.fill_(next((each for each in constants if each is not None), 0.0))
        if model.encoder.cross_encoder:
            _start_cross_encoder(model, features)
    else:
        copy_weights(start, model)
    is_adaptive = architecture.noise and architecture.adaptive_noise
    scale = features.probe(model.encoder.transform).noise_scale() if is_adaptive else 1.0
    model.encoder.noise_scale.copy_(torch.as_tensor(scale))
    return model


def _start_cross_encoder(model: Scorer, features: TrainingFeatures) -> None:
    cross_encoder, pretrained = model.encoder.cross_encoder, features.featurizer.pretrained
    data = features.data
    assert cross_encoder and pretrained and pretrained.finetuned
    weights = read_pretrained(pretrained.finetuned.name)["weights"]
    cross_encoder.network.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})
    sample = Dataset(data.table, np.arange(len(data.rows)), data.offsets).subsample(_CALIBRATION_ROWS)
    relevance = data.feedback.relevance(data.offsets)[sample.rows]
    cross_encoder.calibrate(features.pairs(sample.rows), relevance, sample.lengths)


def copy_weights(source: Scorer, model: Scorer) -> Scorer:
    tensors = model.state_dict()
    for name, earlier in source.state_dict().items():
        if name in tensors and tensors[name].shape == earlier.shape:
            tensors[name].copy_(earlier)
        elif name in tensors:  # An embedding table has grown. A new id starts as an unseen one.
            tensors[name][:] = earlier[0]
            tensors[name][: len(earlier)] = earlier
    return model
