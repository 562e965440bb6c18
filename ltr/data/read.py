"""The one way in: files of any format to a Dataset."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ltr.data.dataset import Dataset, Schema
from ltr.data.letor import read_letor
from ltr.data.numbers import read_numbers
from ltr.data.trec import read_run
from ltr.errors import InputError, some
from ltr.files import extension, reading

log = logging.getLogger(__name__)


def read_dataset(paths: Sequence[Path], schema: Schema | None = None) -> Dataset:
    """Read files as one set of lists. With a schema, the features are those that a model takes."""
    path, times = Counter(path.resolve() for path in paths).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path} is named {times} times, which would repeat its rows. Name it once.")
    data = Dataset.of(read_letor(paths, schema))
    last_rows = data.rows[data.offsets[1:] - 1]
    shared = data.queries[data.source.file_of(data.first_rows) != data.source.file_of(last_rows)]
    if len(shared):
        log.warning(
            f"{len(shared):,} query ids appear in more than one file ({some(shared)}). Each is one list."
        )
    return data


def read_scores(path: Path, data: Dataset) -> np.ndarray:
    """Any tool's scores, in the order of `data.rows`."""
    with reading(path) as file:
        first_fields = file.readline(4096).split()
    if extension(path) == ".trec" or len(first_fields) == 6:
        return read_run(path, data)
    return read_numbers(path, "a score", lambda scores: ~np.isnan(scores), len(data.source))[data.rows]
