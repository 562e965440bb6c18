"""The data settings that a run takes over from `train.init`."""

import logging

from ltr.config import Config, DataConfig
from ltr.config.loading import validate
from ltr.data.table import Schema, name_key
from ltr.errors import InputError, some
from ltr.models.checkpoint import load_model

log = logging.getLogger(__name__)
# These describe the earlier run's files, and not its columns.
_OF_FILES = {"train", "valid", "test", "label_file", "preferences"}
_OF_FILES |= {"encoding", "decimal", "shared_ids", "allow_overlap"}


def with_inherited_data(config: Config) -> Config:
    """The config with those data settings of `train.init`'s run that it does not write itself."""
    if not config.train.init:
        return config
    model, own = load_model(config.train.init), config.data
    earlier = validate({"data": model.record.get("data")}).data
    _check_features(own, earlier, model.spec.schema)
    skipped = _OF_FILES | own.model_fields_set
    if any(own.column(key) for key in own.model_fields_set & {"split_group", "split_time"}):
        skipped |= {"split_group", "split_time"}
    if own.preferences or own.label_file:
        skipped |= {"position", "propensity", "lower_is_better"}
    changed = earlier.model_dump(exclude_defaults=True, exclude=skipped)
    # A run records `auto` as null or false, which need not suit the new data.
    if not (kept := {key: value for key, value in changed.items() if value}):
        return config
    log.info("Kept from train.init, unless set: " + ", ".join(f"data.{key}={kept[key]!r}" for key in kept))
    config = config.with_data(**kept)
    validate(config.model_dump(mode="json"))
    return config


def _check_features(own: DataConfig, earlier: DataConfig, schema: Schema) -> None:
    """The model's columns are fixed, so a setting that would change them cannot be obeyed."""
    kinds = {name_key(name): kind for name, kind in schema.columns.items()}
    listed = set(map(name_key, [*own.features, *own.declared]))
    ignored = [name for name in own.ignore if name not in earlier.ignore]
    is_letor = schema.first_index is not None
    changes = {
        "ignore": [name for name in ignored if name_key(name) in kinds or (name.isdigit() and is_letor)],
        "features": [name for name in own.features if name_key(name) not in kinds]
        + [name for name in schema.columns if own.features and name_key(name) not in listed],
    }
    for name, kind in own.declared.items():
        if kinds.get(name_key(name)) != kind:
            changes.setdefault(kind, []).append(name)
    for key, names in changes.items():
        if names:
            cause = f"data.{key} would change {some(names)} among the features of train.init's model"
            raise InputError(f"{cause}, which are fixed. Drop one of the two settings.")
