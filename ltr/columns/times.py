"""Times: their differences, hour and weekday. No feature is the date itself, which next month would pass."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from ltr.columns.kind import Encoded, Gather, Kind, ListMean, State
from ltr.data.dataset import Dataset
from ltr.data.table import Block
from ltr.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from ltr.columns.cells import Cells

_HOUR, _DAY = 3600.0, 86_400.0
_MAX_PAIRS = 15
_TIME_NAME = re.compile(r"(?i)time|date|day|epoch|ed(_at|_on)?$|(^|_)ts$")
_MAX_SPAN = 3650 * _DAY  # Of epoch times that their name does not give away.
_MAX_SERIAL = 1e6  # Smaller numbers count days, as a spreadsheet's dates do, and are no epoch times.


class Times(Kind):
    """Cells are seconds since 1970 in UTC.

    A time that varies within lists is taken from its list's mean, or if the model may not read lists from
    its `origins` entry. The `dated` columns held real times in training, and not small numbers.
    """

    dtype, onnx_key = np.float64, "times"

    def __init__(
        self, names: Sequence[str], varying: list[int], origins: list[float] | None, dated: list[int]
    ) -> None:
        super().__init__(names)
        self.varying, self.origins, self.dated = varying, origins, dated
        self.pairs = list(combinations(range(len(names)), 2))[:_MAX_PAIRS]
        self.dense = [
            *names,
            *names,
            *(names[index] for index in varying),
            *(names[last] for _, last in self.pairs),
        ]

    @staticmethod
    def recognises(sample: Cells) -> bool:
        """Also numbers that lie too close together for float32, as epoch times do."""
        if sample.type != "numbers":
            return sample.type == "dates" and sample.holds_times()
        values = sample.large_numbers()
        seconds = as_seconds(values)
        is_epoch = len(values) and ((seconds > 6e8) & (seconds < 2.5e9)).all()
        is_likely = is_epoch and (_TIME_NAME.search(sample.name) or np.ptp(seconds) < _MAX_SPAN)
        return bool(is_likely) or needs_float64(values)

    @staticmethod
    def parse(cells: Cells) -> np.ndarray:
        values = cells.times().astype(np.float64)
        return as_seconds(values) if cells.are_epoch_times else values / 1e6

    @staticmethod
    def fit(block: Block, train: Dataset, earlier: State | None, relative: bool) -> State:
        if earlier:
            return earlier
        columns, varying = np.nan_to_num(block.cells).T, varying_columns(block, train)
        origins = None if relative else [float(np.median(columns[index][train.rows])) for index in varying]
        dated = [index for index, column in enumerate(columns) if (np.abs(column) > _MAX_SERIAL).any()]
        return {"varying": varying, "origins": origins, "dated": dated}

    def gather(self, block: Block) -> Gather:
        for index in self.dated:
            if 0 < np.fmax.reduce(np.abs(block.cells[:, index])) < _MAX_SERIAL:
                cause = f"column {self.names[index]!r} held times in training, and now holds small numbers"
                raise InputError(f"{cause}. Write them like 2024-12-31 23:59:00.")
        return super().gather(block)

    def encode(self, inputs: Sequence[Tensor], mean: ListMean) -> Encoded:
        (times,) = inputs
        days, varying = (times / _DAY).floor(), times[:, self.varying]
        hours = (times - days * _DAY) / _HOUR
        weekdays = days + 3 - 7 * ((days + 3) / 7).floor()  # 0 is Monday.
        if self.origins is None:
            known = (varying == varying).double()
            origins = mean(varying.where(known > 0, 0 * known)) / mean(known).clamp(min=1e-9)
        else:
            origins = times.new_tensor(self.origins)
        # Rounding to milliseconds keeps the order of a sum from deciding the last bits.
        relative = [((varying - origins) * 1e3).round() / 1e3] if self.varying else []
        differences = [times[:, one : one + 1] - times[:, other : other + 1] for one, other in self.pairs]
        return Encoded([hours, weekdays, *relative, *differences])

    def example(self, dense: np.ndarray, random: np.random.Generator) -> Block:
        times = np.round(
            1.7e9 + random.normal(size=(len(dense), len(self.names))) * 10 ** random.uniform(0, 8)
        )
        return Block(np.where(np.isnan(dense[:, : len(self.names)]), np.nan, times))


def varying_columns(block: Block, data: Dataset) -> list[int]:
    """Those that differ within a list, and so belong to the documents."""
    columns = np.nan_to_num(block.cells).T
    return [index for index, column in enumerate(columns) if not data.is_constant(column).all()]


def needs_float64(values: np.ndarray) -> bool:
    """Whether large numbers lie so close together that float32 would merge many."""
    values = values.astype(np.float64)
    if not len(large := values[(np.abs(values) > 2**24) & (np.abs(values) < 2**63)]):
        return False
    return len(np.unique(large.astype(np.float32))) < 0.8 * len(np.unique(large))


def as_seconds(numbers: np.ndarray) -> np.ndarray:
    """Epoch times come in seconds, or in milli-, micro- or nanoseconds, which their size tells apart.

    So do dates written as numbers, such as 20241231.
    """
    years, months, days = numbers // 10_000, numbers // 100 % 100, numbers % 100
    is_date = (abs(years - 2000) <= 100) & (abs(months - 6.5) < 6) & (abs(days - 16) < 16)
    if (is_date | np.isnan(numbers)).all():
        firsts = np.nan_to_num(12 * (years - 1970) + months - 1).astype(np.int64).astype("datetime64[M]")
        return np.asarray((firsts.astype("datetime64[D]").astype(np.int64) + days - 1) * _DAY)
    return numbers / 1000.0 ** np.digitize(np.abs(numbers), [1e11, 1e14, 1e17])
