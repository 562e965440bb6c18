"""LightGBM's `FILE.weight` and `FILE.position`, which hold a number for each row."""

import logging
from dataclasses import replace

import numpy as np

from ltr.data.dataset import Dataset
from ltr.data.table import Origin, Table
from ltr.errors import InputError, some
from ltr.feedback import Clicks
from ltr.io.numbers import read_numbers
from ltr.io.paths import sidecar
from ltr.io.request import Request

log = logging.getLogger(__name__)


def with_sidecars(table: Table, request: Request) -> Table:
    if request.training and (weights := read_weights(table.origin)) is not None:
        data = Dataset.of(table)
        if not (constant := data.is_constant(weights)).all():
            path = table.origin.files[int(table.origin.file_of(data.first_rows[~constant])[0])]
            cause = f"the weight varies within query {some(data.queries[~constant][:1])}"
            remedy = "Give the rows of a list one weight, or move the file away."
            raise InputError(f"{sidecar(path, '.weight') or path}: {cause}. {remedy}")
        log.info(f"{table.origin}: lists are weighted by the .weight file.")
        table = replace(table, weights=weights)
    if (request.training or request.clicks) and (positions := read_positions(table.origin)) is not None:
        log.info(f"{table.origin}: shown positions come from the .position file.")
        table = replace(table, feedback=Clicks(table.feedback.labels, positions))
    return table


def read_weights(origin: Origin) -> np.ndarray | None:
    """The rows of a file that has none weigh 1."""
    paths = [sidecar(file, ".weight") for file in origin.files]
    if not any(paths):
        return None
    parts = [
        read_numbers(path, "a weight of 0 or more", _is_amount, rows) if path else np.ones(rows)
        for path, rows in zip(paths, origin.file_rows, strict=True)
    ]
    return np.concatenate(parts)


def read_positions(origin: Origin) -> np.ndarray | None:
    paths = [sidecar(file, ".position") for file in origin.files]
    if not any(paths):
        return None
    parts = []
    for file, path, rows in zip(origin.files, paths, origin.file_rows, strict=True):
        if path is None:
            raise InputError(
                f"{file}: it has no .position file, but another file has. Give all one, or none."
            )
        parts.append(read_numbers(path, "a position", lambda at: _is_amount(at) & (at == at.round()), rows))
    return np.concatenate(parts)


def _is_amount(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values >= 0)
