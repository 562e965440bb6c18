"""Records, or target encodings: for each id or pair of ids, the shrunk mean of its labels and its count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ltr.columns.bags import lookup, take
from ltr.data.dataset import offsets_of
from ltr.data.sharding import Rows, sorted_distinct, union
from ltr.distributed import ProcessGroup

_KEY_RANGE = 2**41 - 21  # A prime that leaves 22 bits for a fold's number.
_FOLD_BITS = 22
_CHUNK_KEYS = 1 << 17  # Few enough to be sorted within a CPU's cache.
_MULTIPLIER = 2_654_435_761


@dataclass(frozen=True)
class Record:
    """Of one bag, or of all pairs from two. It gives two features: the shrunk mean and the log count."""

    bags: Sequence[int]
    widths: Sequence[int]  # How many ids of each bag count.
    prior: float  # A mean is shrunk as if by so many labels of 0.
    keys: np.ndarray  # Ascending.
    sums: np.ndarray  # 0 for an unseen key, and then one for each.
    counts: np.ndarray

    def keys_of(self, bags: Sequence[Tensor]) -> Tensor:
        """`[rows, keys]`, with 0 for none."""
        one, *others = (
            bags[bag][:, :width].long() for bag, width in zip(self.bags, self.widths, strict=True)
        )
        if not others:
            return one
        one, other = one[:, :, None], others[0][:, None, :]
        return (((one * _MULTIPLIER + other) % _KEY_RANGE + 1) * ((one > 0) & (other > 0))).flatten(1)

    def __call__(self, bags: Sequence[Tensor]) -> Tensor:
        """float64 `[rows, 2]`, for rows that training has not seen."""
        index = lookup(self.keys_of(bags), torch.from_numpy(self.keys))
        sums, counts = (take(torch.from_numpy(each), index).double() for each in (self.sums, self.counts))
        return _pooled(_terms(sums, counts, [self.prior]).sum(1))


def _terms(sums: Tensor, counts: Tensor, priors: Sequence[float]) -> Tensor:
    """Along a new last axis: each key's mean under each prior, its log count, and whether it is seen."""
    means = [sums / (counts + prior) for prior in priors]
    return torch.stack([*means, (counts + 1).log(), (counts > 0).double()], -1)


def _pooled(totals: Tensor) -> Tensor:
    """From the sums of each row's `_terms`, its features."""
    return totals[:, :-1] / totals[:, -1:].clamp(min=1).sqrt()


class Tally:
    """The training rows' keys for one record, sorted so that each fold's share can be taken out again.

    A cell is one key in one fold. `keys` are those of all processes, and `key_of` is of the local cells.
    """

    _local: Rows

    def __init__(
        self, record: Record, bags: Sequence[Tensor], folds: np.ndarray, ordered: bool, group: ProcessGroup
    ) -> None:
        """`folds` has a number for each row. If they are `ordered` in time, a row sees only earlier ones."""
        from scipy.sparse import csr_array

        lengths, distinct, inverses = [], [], []
        step = max(_CHUNK_KEYS // int(np.prod(record.widths)), 1)
        for start in range(0, len(folds), step):
            part = record.keys_of([bag[start : start + step] for bag in bags]).numpy()
            lengths.append(np.count_nonzero(part, 1))
            keys = part[part > 0] << _FOLD_BITS | folds[start : start + step].repeat(lengths[-1])
            cells, inverse = np.unique(keys, return_inverse=True)
            distinct.append(cells)
            inverses.append(inverse.astype(np.int32))
        cells = sorted_distinct(np.concatenate(distinct))
        for own, index in zip(distinct, inverses, strict=True):
            index[:] = cells.searchsorted(own)[index]
        offsets = offsets_of(np.concatenate(lengths))
        # With int64 offsets, SciPy would widen the indices too.
        narrow = offsets.astype(np.min_scalar_type(-1 - offsets[-1]))
        entries = np.ones(offsets[-1]), np.concatenate(inverses), narrow
        self._rows_by_cells, self._ordered = csr_array(entries, (len(folds), len(cells))), ordered
        self._group = group
        cells, self._local = union(group, cells) if group.world_size > 1 else (cells, slice(None))
        starts_key = np.diff(cells >> _FOLD_BITS, prepend=0) > 0
        self.keys, self._key_of_all = cells[starts_key] >> _FOLD_BITS, np.cumsum(starts_key) - 1
        self.key_of = self._key_of_all[self._local]

    def totals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a value for each row: each key's sum, and the part of it that each cell must not see."""
        by_cell = np.zeros(len(self._key_of_all))
        by_cell[self._local] = values @ self._rows_by_cells
        by_key = np.bincount(self._key_of_all, self._group.all_reduce(by_cell), len(self.keys))
        later = np.cumsum(by_key)[self._key_of_all] - np.cumsum(by_cell) if self._ordered else 0
        return by_key, (by_cell + later)[self._local]

    def out_of_fold(self, priors: Sequence[float], sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The training rows' means under each prior and their log counts, from what each cell may see."""
        counts = counts.round().clip(0)
        terms = _terms(torch.from_numpy(sums * (counts > 0)), torch.from_numpy(counts), priors)
        return _pooled(torch.from_numpy(self._rows_by_cells @ terms.numpy())).numpy()
