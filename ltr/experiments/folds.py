"""Cross-validation's folds: ready-made, rotated over files, drawn, or in order of time."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ltr.config import Config
from ltr.data.dataset import Dataset, Schema
from ltr.data.splits import Splits, hold_out, read_splits, read_training_data, unit_order
from ltr.errors import InputError

log = logging.getLogger(__name__)


def read_folds(config: Config, count: int, schema: Schema | None = None) -> Iterator[Splits]:
    """Each has train, valid and test. One fold is the config's own split."""
    files = config.data
    if len(files.train) == 1 and (folders := _fold_folders(files.train[0])):
        log.info(f"Folds: {', '.join(folder.name for folder in folders[:count])}")
        for folder in folders[:count]:
            parts = {role: [_part(folder, role)] for role in ("train", "valid", "test")}
            yield read_splits(config.model_copy(update={"data": files.model_copy(update=parts)}), schema)
    elif count == 1:
        if not files.test:
            raise InputError("--folds 1 measures on data.test. Name that file, or use more folds.")
        yield read_splits(config, schema)
    else:
        yield from folds_of(
            read_training_data([*files.train, *files.valid, *files.test], config, schema), config, count
        )


def folds_of(data: Dataset, config: Config, count: int) -> Iterator[Splits]:
    files = config.data
    if files.split_time:
        log.info(f"Folds: {count}, each tested on a later period than it learned from")
        periods = count + 1 - _deal(data, unit_order(data, files), count + 2)
        for last in range(2, count + 2):
            yield Splits(
                data.select(periods < last - 1),
                data.select(periods == last - 1),
                data.select(periods == last),
            )
    elif len(data.source.files) == count > 2 and not files.split_group:
        log.info(f"Folds: rotating over the {count} files")
        parts = data.source.file_of(data.first_rows)
        _check_all_teach(data, parts, count)
        for first in range(count):
            turn = (parts - first) % count
            yield Splits(
                data.select(turn < count - 2), data.select(turn == count - 2), data.select(turn == count - 1)
            )
    else:
        log.info(f"Folds: {count}, drawn by {files.split_group or 'query'} from {data.source.name}")
        parts = _deal(data, unit_order(data, files), count)
        for part in range(count):
            rest, test = data.select(parts != part), data.select(parts == part)
            yield Splits(*hold_out(rest, files), test) if files.valid_fraction else Splits(rest, None, test)


def _deal(data: Dataset, units: np.ndarray, count: int) -> np.ndarray:
    """Each list's part. Parts are runs of whole units, with about as many lists that teach."""
    teaching = np.bincount(units, data.teaches)
    middles = np.cumsum(teaching) - teaching / 2
    parts: np.ndarray = (middles * count // teaching.sum()).clip(max=count - 1).astype(int)[units]
    _check_all_teach(data, parts, count)
    return parts


def _check_all_teach(data: Dataset, parts: np.ndarray, count: int) -> None:
    if not np.bincount(parts, data.teaches, count).all():
        raise InputError(
            f"{data.source.name}: it cannot be cut into {count} parts that each have a list with an order. "
            "Use fewer folds."
        )


def _fold_folders(path: Path) -> list[Path]:
    found = [folder for folder in path.glob("*/") if re.fullmatch(r"fold\d+", folder.name, re.IGNORECASE)]
    return sorted(found, key=lambda folder: int(folder.name[4:]))


def _part(folder: Path, role: str) -> Path:
    sidecars = (".query", ".group", ".keep")
    found = [
        path for path in folder.iterdir() if role[:3] in path.name.lower() and path.suffix not in sidecars
    ]
    if len(found) != 1:
        raise InputError(
            f"{folder}: it has {len(found)} {role} files. Keep train.txt, vali.txt and test.txt."
        )
    return found[0]
