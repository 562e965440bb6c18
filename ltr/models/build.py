"""A new model for some training data."""

import numpy as np
import torch

from ltr.columns.kind import kind_named
from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.data.digests import sketch
from ltr.metrics import Evaluator
from ltr.models.encoder import Columns
from ltr.models.scorer import Scorer
from ltr.models.spec import LABEL_SETTINGS, Architecture, ModelSpec

_MAX_FIT_ROWS, _MAX_FIT_CELLS = 50_000, 7_000_000


def evaluator_for(config: Config, train: Dataset) -> Evaluator:
    top_label = 0.0 if train.feedback.labels is None else float(train.labels.max())
    return Evaluator(top_label=top_label).configured(config)


def build_model(config: Config, train: Dataset, start: Scorer | None) -> Scorer:
    """Random weights behind a transform that is fitted to `train`, or `start`'s weights and transform."""
    table, rows, record = train.table, train.rows, config.model_dump(mode="json")
    fitted = {
        kind: kind_named(kind).fit(block, rows, start.spec.fitted[kind] if start else {})
        for kind, block in table.blocks.items()
    }
    columns = Columns(table.schema, fitted)
    max_rows = min(_MAX_FIT_ROWS, max(_MAX_FIT_CELLS // max(len(columns.dense), 1), 5000))
    if len(rows) > max_rows:
        rows = np.sort(np.random.default_rng(0).choice(rows, max_rows, replace=False))
    sample = columns.encode([torch.from_numpy(each) for each in columns.gather(table)(rows)]).dense.numpy()
    missing = start.spec.missing if start else np.flatnonzero(np.isnan(sample).any(0)).tolist()
    shown = train.feedback.biased_positions
    positions = None if shown is None else (int(shown.min()), int(shown.max()))
    architecture, evaluator = Architecture(**record["model"]), evaluator_for(config, train)
    label_settings = {key: record["data"][key] for key in sorted(LABEL_SETTINGS)}
    seen = {**(start.spec.trained_lists if start else {}), **sketch(train)}
    spec = ModelSpec(table.schema, architecture, fitted, missing, positions, label_settings, evaluator, seen)

    model = Scorer(spec, record)
    if model.position_bias and shown is not None:
        model.position_bias.initialize(train, shown)
    if start is None:
        model.encoder.transform.fit(sample)
        terms = [] if config.data.preferences else config.loss.terms
        constants = (term.best_constant(train.labels) for term in terms)
        model.head.offset.fill_(next((each for each in constants if each is not None), 0.0))
        return model
    tensors = model.state_dict()
    for name, earlier in start.state_dict().items():
        if name in tensors and tensors[name].shape == earlier.shape:
            tensors[name].copy_(earlier)
        elif name in tensors:  # The vocabulary has grown. A new token starts as the unseen one.
            tensors[name][:] = earlier[0]
            tensors[name][: len(earlier)] = earlier
    return model
