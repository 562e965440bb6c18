"""The one way in: files of any format to a Dataset."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ltr.config import Config, DataConfig
from ltr.config.data import TRAINING_ROLES
from ltr.data.dataset import Dataset
from ltr.data.leaks import leaking_features
from ltr.data.lists import (
    check_query_ids,
    check_weights,
    overlapping_times,
    ranks_as_labels,
    repeated_documents,
)
from ltr.data.sharding import check_same
from ltr.data.shared_ids import check_held_out, in_several, merge_or_separate, separated
from ltr.data.splits import Splits, check_trainable, fingerprint, make_splits
from ltr.data.table import Schema, Table
from ltr.distributed import SINGLE_PROCESS, ProcessGroup
from ltr.errors import InputError, ask, some
from ltr.io.numbers import read_numbers
from ltr.io.paths import data_files, format_of
from ltr.io.request import Request

log = logging.getLogger(__name__)
_MAX_GRADE = 31


def read_splits(config: Config, schema: Schema | None = None, group: ProcessGroup = SINGLE_PROCESS) -> Splits:
    """The config's train, valid and test files, with the features of `schema` if there is one."""
    files, is_new = config.data, not schema or config.train.init
    train = read_training_data(files.train, config, schema, group)
    schema = train.table.schema
    config = config.model_copy(update={"data": files.resolved(train.table.origin.roles)})
    held_out = config.with_data(label_file=None, shared_ids=files.shared_ids if is_new else _as_before(files))
    request = Request(schema, group=group)
    valid = read_held_out(files.valid, held_out, request) if files.valid else None
    test = read_held_out(files.test, held_out, request) if files.test else None
    if is_new:
        check_held_out({"train": train, "valid": valid, "test": test}, files)
    if group.world_size > 1:  # The readers have compared the numbers, and this adds the text.
        check_same(group, fingerprint([train, valid, test]), train)
    splits = make_splits(train, valid, test, files)
    if valid is None:
        return splits
    again = config.with_train(init=None)
    return replace(
        splits, whole=lambda: read_training_data([*files.train, *files.valid], again, schema, group)
    )


def _as_before(config: DataConfig) -> str:
    """A run that has trained without an answer has merged what its files share."""
    return "merge" if config.shared_ids == "auto" else config.shared_ids


def read_training_data(
    paths: Sequence[Path], config: Config, schema: Schema | None = None, group: ProcessGroup = SINGLE_PROCESS
) -> Dataset:
    labels = not config.data.preferences or config.metrics_need("labels")
    request = Request(
        schema, labels, training=True, leaks=True, inherits=bool(config.train.init), group=group
    )
    data = read_dataset(paths, config.data, request)
    check_trainable(data)
    return data


def read_held_out(paths: Sequence[Path], config: Config, request: Request) -> Dataset:
    """With labels and preferences only if a metric needs them."""
    config = config if config.metrics_need("preferences") else config.with_data(preferences=None)
    labels = request.labels and config.metrics_need("labels")
    return read_dataset(paths, config.data, replace(request, labels=labels, clicks=labels))


def read_dataset(
    paths: Sequence[Path], config: DataConfig | None = None, request: Request | None = None
) -> Dataset:
    """Read files and folders as one set of lists."""
    config, request = config or DataConfig(), request or Request()
    label_file = request.labels and config.label_file
    table = _read_table(data_files(paths), config, replace(request, labels=False) if label_file else request)
    if label_file:
        labels = read_numbers(label_file, "a finite label", lambda values: np.abs(values) < 1e38, len(table))
        # Another model's scores have no natural 0, and a negative label would have no gain.
        table = table.with_labels((labels - min(labels.min(), 0)).astype(np.float32))
    if len(paths) > 1:
        table = _across_files(table, paths, config, request)
    return as_dataset(table, config, request)


def _across_files(table: Table, paths: Sequence[Path], config: DataConfig, request: Request) -> Table:
    """Shards of a folder share their lists, and train, valid and test never do. Other files may."""
    named = np.arange(len(paths)).repeat([len(data_files([path])) for path in paths])
    if not len(shared := in_several(Dataset.of(table), named)):
        return table
    roles = [
        "valid" if path in config.valid else "test" if path in config.test else "train" for path in paths
    ]
    parts = np.cumsum([role != before for role, before in zip(roles, roles[:1] + roles, strict=False)])[named]
    if parts.any():
        apart = Dataset.of(separated(table, parts))
        check_held_out(_unpooled(apart, table, np.array(roles)[named]), config)
    if config.preferences and (parts.any() or config.shared_ids == "separate"):
        cause = f"different lists share ids ({some(shared)}), so data.preferences cannot tell them apart"
        raise InputError(f"{table.origin}: {cause}. Give each list its own id.")
    table = separated(table, named if config.shared_ids == "separate" else parts)
    is_open = config.shared_ids == "auto" and not request.is_rereading
    if is_open and len(shared := in_several(Dataset.of(table), named)):
        questions = [*table.origin.questions, merge_or_separate(shared)]
        return replace(table, origin=replace(table.origin, questions=questions))
    return table


def _unpooled(apart: Dataset, table: Table, roles: np.ndarray) -> dict[str, Dataset]:
    """Train, valid and test under their own ids. `roles` says which of them each file is."""
    of_list = roles[table.origin.file_of(apart.first_rows)]
    return {
        role: replace(apart.select(of_list == role), table=table) for role in dict.fromkeys(roles.tolist())
    }


def _read_table(files: list[Path], config: DataConfig, request: Request) -> Table:
    letor = [file for file in files if format_of(file) == "letor"]
    if not letor:
        from ltr.io.tables.opening import open_table
        from ltr.io.tables.reader import read_tables

        return read_tables([open_table(file, config, request.schema) for file in files], config, request)
    if len(letor) < len(files):
        raise InputError(f"{letor[0]}: this is LETOR text, but other files are tables. Give one format.")
    settings = list(TRAINING_ROLES) if request.training else []
    if not (request.schema and request.schema.columns) and not config.preferences:
        settings += ["query", "label", "doc", "features", *config.declared.values(), "grades"]
    in_config = [f"data.{key}" for key in settings if config.column(key)]
    in_config += ["data.label"] if config.outcomes and request.labels else []
    if asked := [*in_config, *request.numbers, *request.texts]:
        raise InputError(f"{letor[0]}: {asked[0]!r} needs a table's named columns, and this is LETOR text.")
    from ltr.io.letor.reader import read_letor

    return read_letor(
        files, request.schema, config.ignore if request.training or not request.schema else (), request
    )


def with_gain(data: Dataset, config: DataConfig, request: Request) -> Dataset:
    """Settle `data.gain`. Data that is read for a model follows that model."""
    table, schema, top = data.table, request.schema, data.labels.max()
    linear = config.gain == "linear" or bool(config.outcomes)
    if config.gain == "auto" and not linear:
        linear = bool(schema and schema.linear_gain)
        is_open = not (linear or config.label_file or config.grades) and (
            request.inherits or not (schema and schema.columns)
        )
        if is_open and top > _MAX_GRADE:
            linear, remedy = True, "data.gain: exponential makes it 2^label - 1."
            log.info(f"{data}: labels up to {top:,.6g} are no grades, so each is its own gain. {remedy}")
    feedback, schema = replace(table.feedback, linear_gain=linear), replace(table.schema, linear_gain=linear)
    return replace(data, table=replace(table, feedback=feedback, schema=schema))


def as_dataset(table: Table, config: DataConfig, request: Request) -> Dataset:
    """Add any preferences, group the rows into lists, and ask all that the data leaves open."""
    questions = list(table.origin.questions)
    in_doubt = {question.role for question in questions}
    if "query" not in in_doubt:
        check_query_ids(table)
    if config.preferences:
        from ltr.io.preferences import read_preferences

        ask(table.origin, questions)
        table = replace(
            table, feedback=read_preferences(config.preferences, table, config.query, config.encoding)
        )
    data, has_labels = Dataset.of(table), table.feedback.labels is not None
    if has_labels and config.lower_is_better is True:
        largest = np.maximum.reduceat(data.labels, data.offsets[:-1]).repeat(data.lengths)
        data = data.with_labels(largest - data.labels)
    if has_labels:
        data = with_gain(data, config, request)
    if not request.is_rereading:
        has_own_labels = has_labels and not (config.preferences or config.label_file or "label" in in_doubt)
        if request.training and "query" not in in_doubt:
            questions += [*repeated_documents(data, config), *overlapping_times(data, config)]
        if has_own_labels and config.lower_is_better == "auto" and not (config.grades or config.outcomes):
            questions += ranks_as_labels(data)
        if has_own_labels and request.leaks:
            questions += leaking_features(data, config)
    ask(data, questions)
    check_weights(data)
    return data
