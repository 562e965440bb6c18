"""Cross-validation's folds: ready-made, rotated over files, drawn, or in order of time."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ltr.config import Config, DataConfig
from ltr.data.dataset import Dataset
from ltr.data.groups import same_request_groups
from ltr.data.splits import Splits, hold_out, split_groups
from ltr.data.table import Schema
from ltr.errors import InputError
from ltr.io.paths import SIDECARS
from ltr.io.read import read_splits, read_training_data

log = logging.getLogger(__name__)


def read_folds(config: Config, count: int, schema: Schema | None = None) -> Iterator[Splits]:
    """Each has train, valid and test. One fold is the config's own split."""
    files = config.data
    subfolders = files.train[0].glob("*/") if len(files.train) == 1 else ()
    if folders := [each for each in subfolders if re.fullmatch(r"fold\d+", each.name, re.IGNORECASE)]:
        if files.valid or files.test:
            raise InputError(f"{files.train[0]}: its folds have their own. Remove data.valid and data.test.")
        folders.sort(key=lambda folder: int(folder.name[4:]))
        log.info(f"Folds: {', '.join(folder.name for folder in folders[:count])}")
        for folder in folders[:count]:
            parts = {role: [_part(folder, role)] for role in ("train", "valid", "test")}
            yield read_splits(config.with_data(**parts), schema)
    elif count == 1:
        if not files.test:
            raise InputError("--folds 1 measures on data.test. Name that file, or use more folds.")
        yield read_splits(config, schema)
    else:
        pooled = read_training_data([*files.train, *files.valid, *files.test], config, schema)
        yield from folds_of(pooled, config, count)


def folds_of(data: Dataset, config: Config, count: int) -> Iterator[Splits]:
    files, origin = config.data, data.table.origin
    if files.split_time:
        log.info(f"Folds: {count}, each tested on a later period than it learned from")
        periods = count + 1 - _partition(data, split_groups(data, files), count + 2)
        yield from (_splits(data, periods, last) for last in range(2, count + 2))
    elif len(origin.files) == count > 2 and not files.column("split_group") and _files_are_apart(data, files):
        log.info(f"Folds: rotating over the {count} files")
        parts = _checked(data, origin.file_of(data.first_rows), count)
        yield from (_splits(data, (parts - first) % count, count - 1) for first in range(count))
    else:
        log.info(f"Folds: {count}, drawn by {files.column('split_group') or 'query'} from {data}")
        parts = _partition(data, split_groups(data, files), count)
        for part in range(count):
            yield hold_out(data.select(parts != part), data.select(parts == part), files)


def _files_are_apart(data: Dataset, config: DataConfig) -> bool:
    """Whether few lists ask what one in another file does. Shards of a log are no ready-made parts."""
    parts = data.table.origin.file_of(data.first_rows)
    return not config.split_group or (parts[same_request_groups(data, max_share=0)] != parts).mean() < 0.05


def _splits(data: Dataset, parts: np.ndarray, test: int) -> Splits:
    """The part before `test` validates, and all before that train."""
    train, valid = data.select(parts < test - 1), data.select(parts == test - 1)
    return Splits(train, valid, data.select(parts == test), lambda: data.select(parts < test))


def _partition(data: Dataset, groups: np.ndarray, count: int) -> np.ndarray:
    """Each list's part. Parts are runs of whole groups, with about as many trainable lists."""
    sizes = np.bincount(groups, data.has_distinct_labels)
    middles = np.cumsum(sizes) - sizes / 2
    return _checked(data, (middles * count // sizes.sum()).clip(max=count - 1).astype(int)[groups], count)


def _checked(data: Dataset, parts: np.ndarray, count: int) -> np.ndarray:
    if not np.bincount(parts, data.has_distinct_labels, count).all():
        raise InputError(f"{data}: it cannot be cut into {count} parts with distinct labels. Lower --folds.")
    return parts


def _part(folder: Path, role: str) -> Path:
    files = [path for path in folder.iterdir() if path.suffix not in SIDECARS]
    found = [path for path in files if role[:3] in path.name.lower()]
    if len(found) != 1:
        raise InputError(f"{folder}: it has {len(found)} {role} files. Keep train.txt, vali.txt, test.txt.")
    return found[0]
