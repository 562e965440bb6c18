"""Numbers, which are dense features as they stand."""

from typing import TYPE_CHECKING

import numpy as np

from ltr.columns.kind import Kind

if TYPE_CHECKING:
    from ltr.columns.cells import Cells


class Numeric(Kind):
    holds_numbers = is_sharded = True
    onnx_key = "features"

    @staticmethod
    def recognises(sample: Cells) -> bool:
        return sample.type in ("numbers", "empty")

    @staticmethod
    def parse(cells: Cells) -> np.ndarray:
        return cells.numbers()
