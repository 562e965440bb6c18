"""A ridge regression within lists, which shows what the dense features explain before any training."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ltr.data.dataset import Dataset, chunks, offsets_of
from ltr.data.sharding import Rows
from ltr.models.layout import Packed

_MAX_ROWS, _MAX_OPERATIONS = 50_000, 1e9
_CHUNK_ROWS = 2048
_MAX_FEATURES = 1000  # Among more, no single one stands out, and the solve would be slow.
_FULL_NOISE_SHARE, _NO_NOISE_SHARE = 0.15, 0.4


class LinearProbe:
    """`dense` gives the rescaled features of some of `data`'s local rows. Each list weighs the same."""

    def __init__(self, data: Dataset, dense: Callable[[Rows], np.ndarray]) -> None:
        self._data, self._dense = data, dense
        self._targets = data.centered(data.feedback.relevance(data.offsets))
        self._chunks, self._width = list(chunks(data.offsets, _CHUNK_ROWS)), dense(slice(1)).shape[1]

    def residuals(self) -> np.ndarray:
        """What it leaves of each local row's relevance, within its list."""
        weights = torch.from_numpy(self._solve(ridge=0.001)[0])
        lengths = self._data.lengths[self._data.is_local]
        parts = chunks(offsets_of(lengths), _CHUNK_ROWS)
        explained = [_centered(self._dense(rows), lengths[lists]) @ weights for lists, rows in parts]
        return self._data.shard.local(self._targets) - torch.cat(explained).numpy()

    def noise_scale(self) -> np.ndarray:
        """For each feature, from 1 down to 0 as its share of the explained variance grows.

        Noise helps a model spread its trust over many weak features, but would blur a strong one.
        """
        weights, moments = self._solve(ridge=0.05)
        shares = weights * moments / max(weights @ moments, 1e-30)
        return np.interp(shares, [_FULL_NOISE_SHARE, _NO_NOISE_SHARE], [1, 0])

    def _solve(self, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """The weights, and each feature's covariance with the targets."""
        if not 0 < (width := self._width) <= _MAX_FEATURES:
            return np.zeros(width), np.zeros(width)
        gram, moments = np.zeros((width, width)), np.zeros(width)
        step = len(self._targets) // int(min(_MAX_ROWS, _MAX_OPERATIONS / width**2 + 10 * width)) + 1
        for lists, rows in self._chunks[::step]:
            lengths = self._data.lengths[lists]
            x = _centered(self._data.shard.gather(self._dense, rows), lengths)
            weighted = x.T / torch.from_numpy(lengths.repeat(lengths))
            gram += (weighted @ x).numpy()
            moments += (weighted @ torch.from_numpy(self._targets[rows])).numpy()
        penalty = ridge * np.trace(gram) / width + 1e-9
        return np.linalg.solve(gram + penalty * np.eye(width), moments), moments


def _centered(dense: np.ndarray, lengths: np.ndarray) -> Tensor:
    """A tensor, since NumPy's threads for a matrix product would compete with torch's."""
    # In float32, the order of the rows would show in the last bits of the records.
    x = torch.from_numpy(dense).nan_to_num().double()
    return x - Packed.of(lengths).mean(x)
