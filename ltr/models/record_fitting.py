"""Choose the records that generalise to other queries, and give training rows their out-of-fold values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from torch import Tensor

from ltr.columns.kind import Bag
from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.data.splits import split_groups
from ltr.data.table import mixed
from ltr.models.records import Record, Tally

Fitted = tuple[list[Record], list[np.ndarray]]  # The records, and each one's features `[rows, 2]`.

_FOLDS, _MAX_PERIODS = 10, 1 << 20
_PRIORS = (2.0, 10.0, 50.0)
_MIN_MEAN_Z, _MIN_COUNT_Z = 3.0, 4.0
_MAX_CROSSES, _MAX_CROSS_KEYS = 40, 20_000_000
_CROSS_WIDTHS = (16, 200)  # The bounds of the limit on one row's pairs.


class RecordFitter:
    """`targets` and `ids` have an entry for each of `data`'s local rows, in list order."""

    def __init__(self, data: Dataset, targets: np.ndarray, ids: Sequence[Tensor], config: DataConfig) -> None:
        self._data, self._targets, self._ids = data.local(), targets, ids
        self._processes, self._total_rows = data.group, len(data.rows)
        groups = split_groups(data, config, max_share=1)
        self._ordered, last = bool(config.split_time), groups.max()
        self._groups, self._group_count = groups[data.is_local], last + 1
        # Times are numbered from the latest.
        folds = (last - groups) // (last // _MAX_PERIODS + 1) if self._ordered else groups % _FOLDS
        self._folds = folds[data.is_local].repeat(self._data.lengths)
        hashes = (
            data.shard.local(data.feedback.targets(data.offsets, 1.0)[0]).view(np.uint32).astype(np.uint64)
        )
        for bag in ids:
            hashes = mixed(hashes + bag.sum(1).numpy().view(np.uint64))
        # Of the ids and labels, by which a later training knows a list again.
        self.list_hashes = np.add.reduceat(hashes, self._data.offsets[:-1]).view(np.int64)

    def select(self, bags: Sequence[Bag]) -> Fitted:
        """Keep each record that out of fold predicts what those before it have left unexplained."""
        records, features, basis = [], [], list[np.ndarray]()

        def novel(feature: np.ndarray) -> np.ndarray:
            feature = self._data.centered(feature)
            for direction in basis:
                feature -= self._processes.sum(feature @ direction) * direction
            return feature

        residuals = self._targets
        for candidate in self._candidates(bags):
            tally = Tally(candidate, self._ids, self._folds, self._ordered, self._processes)
            record, visible = self._tallied(candidate, tally)
            *means, count = tally.out_of_fold(_PRIORS, *visible).T
            mean_zs = [self._z_score(novel(mean), residuals) for mean in means]
            best = int(np.argmax(mean_zs))
            count_z = self._z_score(novel(count), residuals) if len(record.bags) == 1 else 0
            if mean_zs[best] >= _MIN_MEAN_Z or abs(count_z) >= _MIN_COUNT_Z:
                records.append(replace(record, prior=_PRIORS[best]))
                features.append(np.stack([means[best], count], 1, dtype=np.float32))
                for column in (means[best], count):
                    direction = novel(column)
                    if (norm := self._processes.sum(direction @ direction) ** 0.5) > 1e-6:
                        basis.append(direction / norm)
                residuals = novel(residuals)
        return records, features

    def update(self, earlier: Sequence[Record], seen: np.ndarray) -> Fitted:
        """Add the lists whose hashes these records have not `seen` yet."""
        is_new = ~np.isin(self.list_hashes, seen).repeat(self._data.lengths)
        records, features = [], []
        for each in earlier:
            tally = Tally(each, self._ids, self._folds, self._ordered, self._processes)
            record, visible = self._tallied(each, tally, is_new)
            records.append(record)
            features.append(tally.out_of_fold([record.prior], *visible).astype(np.float32))
        return records, features

    def _candidates(self, bags: Sequence[Bag]) -> Iterator[Record]:
        """One for each bag of the document's side, and then for its crosses with those of the list's side."""
        data, sums = self._data, [bag.sum(1).numpy() for bag in self._ids]
        per_list = [(each == each[data.offsets[:-1]].repeat(data.lengths)).all() for each in sums]
        per_list = np.all(self._processes.all_gather(per_list), 0).tolist()
        empty = np.empty(0, np.int64), np.zeros(1, np.float32), np.zeros(1, np.float32)
        yield from (Record([at], [bag.width], 0, *empty) for at, bag in enumerate(bags) if not per_list[at])
        crossed = [index for index, bag in enumerate(bags) if not bag.standalone]
        pairs = [[one, two] for two, one in product(crossed, crossed) if per_list[one] and not per_list[two]]
        for pair in pairs[:_MAX_CROSSES]:
            widths = [bags[index].width for index in pair]
            while widths[0] * widths[1] > np.clip(_MAX_CROSS_KEYS // self._total_rows, *_CROSS_WIDTHS):
                widths[int(np.argmax([2 * widths[0], widths[1]]))] -= 1
            yield Record(pair, widths, 0, *empty)

    def _tallied(
        self, earlier: Record, tally: Tally, added: np.ndarray | None = None
    ) -> tuple[Record, list[np.ndarray]]:
        """The record with the `added` rows or all rows in it, and the sums and counts that each cell sees."""
        keys = np.union1d(earlier.keys, tally.keys) if len(earlier.keys) else tally.keys
        old, new = (1 + keys.searchsorted(each) for each in (earlier.keys, tally.keys))
        tables, visible = [], []
        for before, values in ((earlier.sums, self._targets), (earlier.counts, np.ones(len(self._targets)))):
            table, (totals, hidden) = np.zeros(len(keys) + 1, np.float32), tally.totals(values)
            table[old] = before[1:]
            table[new] += totals if added is None else tally.totals(values * added)[0]
            tables.append(table)
            visible.append(table[new][tally.key_of] - hidden)
        return replace(earlier, keys=keys, sums=tables[0], counts=tables[1]), visible

    def _z_score(self, feature: np.ndarray, residuals: np.ndarray) -> float:
        """Of their covariance, with each split group as one observation."""
        by_list = np.add.reduceat(feature * residuals, self._data.offsets[:-1])
        by_group = self._processes.all_reduce(np.bincount(self._groups, by_list, self._group_count))
        return float(by_group.sum() / (np.linalg.norm(by_group) + 1e-9))
