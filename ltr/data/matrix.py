"""A feature matrix whose size is not known until the input ends."""

import numpy as np


class GrowingMatrix:
    """Collects blocks of rows without ever holding them twice. Narrow blocks are filled with zeros."""

    def __init__(self, width: int = 0) -> None:
        self._values = np.zeros((0, width), np.float32)
        self.rows = 0

    def append(self, block: np.ndarray, expected_rows: int = 0) -> None:
        """`expected_rows` is a guess at the final count. Room that is never written costs no memory."""
        capacity, width = self._values.shape
        end = self.rows + len(block)
        if block.shape[1] > width or not capacity:
            # The slack keeps a file whose indices rise slowly from being copied for each block.
            columns = max(block.shape[1], width * 9 // 8 if capacity else width)
            wider = np.zeros((max(end, expected_rows), columns), np.float32)
            wider[: self.rows, :width] = self._values[: self.rows]
            self._values = wider
        elif end > capacity:
            self._values.resize((max(end, capacity * 17 // 16), width), refcheck=False)
        self._values[self.rows : end, : block.shape[1]] = block
        self.rows = end

    def finish(self) -> np.ndarray:
        return self._values[: self.rows]
