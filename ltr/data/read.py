"""The one way in: files of any format to a Dataset."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ltr.config import DataConfig
from ltr.config.sections import TRAINING_ROLES
from ltr.data.dataset import Dataset, Rows, Wanted
from ltr.data.numbers import read_numbers
from ltr.data.paths import data_files, format_of
from ltr.data.trec import read_run
from ltr.errors import InputError, some
from ltr.files import extension, reading

log = logging.getLogger(__name__)
_TABLE_SETTINGS = ("query", "label", "doc", "features", "categorical", "grades")


def read_dataset(
    paths: Sequence[Path], config: DataConfig | None = None, wanted: Wanted | None = None
) -> Dataset:
    """Read files and folders as one set of lists."""
    config, wanted = config or DataConfig(), wanted or Wanted()
    relabelled = wanted.labels and config.label_file
    rows = _read_rows(data_files(paths), config, replace(wanted, labels=False) if relabelled else wanted)
    if relabelled:
        labels = read_numbers(relabelled, "a finite label", lambda values: np.abs(values) < 1e38, len(rows))
        # Another model's scores have no natural 0, and a negative label would have no gain.
        rows = replace(rows, labels=(labels - min(labels.min(), 0)).astype(np.float32))
    if config.preferences:
        from ltr.data.preferences import read_preferences

        rows = replace(rows, preferences=read_preferences(config.preferences, rows, config.query))
    return as_dataset(rows, config)


def _read_rows(files: list[Path], config: DataConfig, wanted: Wanted) -> Rows:
    letor = [file for file in files if format_of(file) == "letor"]
    if not letor:
        from ltr.data.tables.reader import open_table, read_tables

        return read_tables([open_table(file, config, wanted.schema) for file in files], config, wanted)
    if len(letor) < len(files):
        raise InputError(f"{letor[0]}: this is LETOR text, but other files are tables. Give one kind.")
    chooses_columns = wanted.schema is None and not config.preferences
    settings = (*_TABLE_SETTINGS * chooses_columns, *TRAINING_ROLES * wanted.training)
    asked = [f"data.{key}" for key in settings if getattr(config, key)] + [*wanted.numbers, *wanted.texts]
    if asked:
        raise InputError(f"{letor[0]}: {asked[0]!r} needs a table's named columns, and this is LETOR text.")
    from ltr.data.letor.reader import read_letor

    return read_letor(files, wanted.features, config.ignore if wanted.features is True else ())


def as_dataset(rows: Rows, config: DataConfig) -> Dataset:
    """Group rows into lists, and say what is unusual about them."""
    data = Dataset.of(rows)
    if rows.not_finite:
        log.info(f"{rows.name}: {rows.not_finite:,} feature values are missing or infinite.")
    last_rows = data.rows[data.offsets[1:] - 1]
    if (shared := rows.file_of(data.first_rows) != rows.file_of(last_rows)).any():
        ids = some(data.queries[shared])
        log.warning(f"{shared.sum():,} query ids appear in more than one file ({ids}). Each is one list.")
    if "weight" in rows.numbers and not (constant := data.is_constant(rows.numbers["weight"])).all():
        raise InputError(
            f"{rows.name}: the weight varies within query {some(data.queries[~constant][:1])}. Give each "
            "list one weight, or if the column is something else, name it in data.ignore or data.features."
        )
    if rows.labels is None:
        return data
    if config.lower_is_better:
        return data.with_labels(
            np.maximum.reduceat(data.labels, data.offsets[:-1]).repeat(data.lengths) - data.labels
        )
    if _are_places(data):
        log.warning(f"{rows.name}: every list's labels are 1 to n. If 1 is best, set data.lower_is_better.")
    return data


def _are_places(data: Dataset) -> bool:
    assert data.source.labels is not None
    if data.source.labels.min() != 1 or data.lengths.max() < 2:
        return False
    slots = data.labels.astype(np.float64) - 1 + data.offsets[:-1].repeat(data.lengths)
    return bool((data.labels <= data.lengths.repeat(data.lengths)).all()) and np.array_equal(
        np.sort(slots), np.arange(len(slots))
    )


def read_scores(path: Path, data: Dataset) -> np.ndarray:
    """Any tool's scores, in the order of `data.rows`."""
    with reading(path) as file:
        first_fields = file.readline(4096).split()
    if extension(path) == ".trec" or len(first_fields) == 6:
        return read_run(path, data)
    return read_numbers(path, "a score", lambda scores: ~np.isnan(scores), len(data.source))[data.rows]
