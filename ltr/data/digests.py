"""Digests of rows and lists, which follow their features and not their order, ids or file."""

import zlib
from collections.abc import Mapping

import numpy as np

from ltr.data.dataset import Dataset

_MAX_LISTS, _MAX_CELLS = 1000, 2_000_000
_CHUNK_ROWS = 4096


def matrix_digests(matrix: np.ndarray, seed: int = 0) -> np.ndarray:
    """A 64-bit number for each row, which tells nothing of the size of its values."""
    factors = np.random.default_rng(seed).integers(2**64, size=matrix.shape[1], dtype=np.uint64) | 1
    digests = np.empty(len(matrix), np.uint64)
    for start in range(0, len(matrix), _CHUNK_ROWS):
        cells = matrix[start : start + _CHUNK_ROWS].astype(np.float32) + 0  # Adding 0 turns -0 into 0.
        cells[np.isnan(cells)] = np.nan  # Readers give NaNs of either sign.
        digests[start : start + _CHUNK_ROWS] = cells.view(np.uint32) @ factors
    return digests


def row_digests(data: Dataset) -> np.ndarray:
    """In list order, of the features of every kind."""
    digests = np.empty(len(data.rows), np.uint64)
    for start in range(0, len(digests), _CHUNK_ROWS):
        rows, columns = data.rows[start : start + _CHUNK_ROWS], []
        for block in data.table.blocks.values():
            columns += [] if block.dictionaries else [block.cells[rows]]
            for column in block.coded():
                codes, index = np.unique(column.codes[rows], return_inverse=True)
                texts = column.values[codes].tolist()
                columns.append(np.array([[zlib.crc32(text.encode())] for text in texts])[index])
        digests[start : start + _CHUNK_ROWS] = matrix_digests(np.hstack(columns))
    return digests


def list_digests(data: Dataset) -> list[str]:
    by_list = np.split(row_digests(data), data.offsets[1:-1])
    return [f"{zlib.crc32(np.sort(each).data):08x}" for each in by_list]


def sketch(data: Dataset) -> dict[str, float]:
    """The digests of a sample of the lists, each with the number of lists that it stands for."""
    rows = min(_MAX_LISTS * data.lengths.mean(), _MAX_CELLS / max(len(data.table.schema.columns), 1))
    sample = data.subsample(int(rows))
    return dict.fromkeys(list_digests(sample), round(len(data) / len(sample), 1))


def share_in(sketched: Mapping[str, float], data: Dataset) -> float:
    """An estimate of the share of these lists that the sketched data also held."""
    return min(sum(sketched.get(digest, 0) for digest in set(list_digests(data))) / len(data), 1)
