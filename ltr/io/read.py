"""The one way in: files of any format to a Dataset."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ltr.config import Config, DataConfig
from ltr.config.data import TRAINING_ROLES
from ltr.data.dataset import Dataset
from ltr.data.splits import Splits, check_trainable, make_splits
from ltr.data.table import Schema, Table
from ltr.errors import InputError, some
from ltr.files import extension, reading
from ltr.io.numbers import read_numbers
from ltr.io.paths import data_files, format_of
from ltr.io.request import Request
from ltr.io.trec import read_run

log = logging.getLogger(__name__)


def read_splits(config: Config, schema: Schema | None = None) -> Splits:
    """The config's train, valid and test files, with the features of `schema` if there is one."""
    files = config.data
    train = read_training_data(files.train, config, schema)
    schema = train.table.schema
    held_out = config.with_data(label_file=None)
    valid = read_held_out(files.valid, held_out, Request(schema)) if files.valid else None
    test = read_held_out(files.test, held_out, Request(schema)) if files.test else None
    splits = make_splits(train, valid, test, files)
    if valid is None:
        return splits
    return replace(splits, whole=lambda: read_training_data([*files.train, *files.valid], config, schema))


def read_training_data(paths: Sequence[Path], config: Config, schema: Schema | None = None) -> Dataset:
    labels = not config.data.preferences or config.metrics_need("labels")
    data = read_dataset(paths, config.data, Request(schema, labels, training=True))
    check_trainable(data, config.data)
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
    return as_dataset(table, config)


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
    in_config = [f"data.{key}" for key in settings if getattr(config, key)]
    if asked := [*in_config, *request.numbers, *request.texts]:
        raise InputError(f"{letor[0]}: {asked[0]!r} needs a table's named columns, and this is LETOR text.")
    from ltr.io.letor.reader import read_letor

    return read_letor(files, request.schema, config.ignore if request.training or not request.schema else ())


def as_dataset(table: Table, config: DataConfig) -> Dataset:
    """Add any preferences, group the rows into lists, and say what is unusual about them."""
    if config.preferences:
        from ltr.io.preferences import read_preferences

        table = replace(table, feedback=read_preferences(config.preferences, table, config.query))
    data, origin = Dataset.of(table), table.origin
    if (shared := origin.file_of(data.first_rows) != origin.file_of(data.rows[data.offsets[1:] - 1])).any():
        ids = some(data.queries[shared])
        log.warning(f"{shared.sum():,} query ids appear in more than one file ({ids}). Each is one list.")
    if table.weights is not None and not (constant := data.is_constant(table.weights)).all():
        query = some(data.queries[~constant][:1])
        remedy = "Give each list one weight, or name the column in data.ignore or data.features."
        raise InputError(f"{data}: the weight varies within query {query}. {remedy}")
    if (labels := table.feedback.labels) is None:
        return data
    if config.lower_is_better:
        largest = np.maximum.reduceat(data.labels, data.offsets[:-1]).repeat(data.lengths)
        return data.with_labels(largest - data.labels)
    if labels.min() == 1 and _are_ranks(data):
        log.warning(f"{data}: every list's labels are 1 to n. If 1 is best, set data.lower_is_better.")
    return data


def _are_ranks(data: Dataset) -> bool:
    if data.lengths.max() < 2 or (data.labels > data.lengths.repeat(data.lengths)).any():
        return False
    indices = data.labels.astype(np.float64) - 1 + data.offsets[:-1].repeat(data.lengths)
    return np.array_equal(np.sort(indices), np.arange(len(indices)))


def read_scores(path: Path, data: Dataset) -> np.ndarray:
    """Any tool's scores, in list order."""
    with reading(path) as file:
        first_fields = file.readline(4096).split()
    if extension(path) == ".trec" or len(first_fields) == 6:
        return read_run(path, data)
    return read_numbers(path, "a score", lambda scores: ~np.isnan(scores), len(data.table))[data.rows]
