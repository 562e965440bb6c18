"""Large matrices: in memory when they fit, and otherwise in a temporary file that has no name."""

import logging
import math
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ltr.distributed import processes_on_node
from ltr.errors import RunError

log = logging.getLogger(__name__)
PROGRAM_BYTES = 1.1e9  # Python, a batch, and PyTorch's CUDA build, which is the larger.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """This process's share of the machine's or the container's memory, or the heap that it is allowed."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    limits = [min(limits) // processes_on_node(), resource.getrlimit(resource.RLIMIT_DATA)[0]]
    return min(limit for limit in limits if limit > 0)


def fits_in_memory(size: int) -> bool:
    """A run holds several matrices, so one may take a third of the memory."""
    return size <= 32 << 20 or size <= (memory_limit() - PROGRAM_BYTES) / 3


def zeros(rows: int, columns: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    size = rows * columns * np.dtype(dtype).itemsize
    if fits_in_memory(size):
        return np.zeros((rows, columns), dtype)
    amount, folder = f"{size / 1e9:.1f} GB of features", tempfile.gettempdir()
    log.info(f"Keeping {amount} in a temporary file under {folder}")
    try:
        with tempfile.TemporaryFile() as file:
            if sys.platform == "linux":  # A disk that filled under the map would kill the process.
                os.posix_fallocate(file.fileno(), 0, size)
            return np.memmap(file, dtype, "w+", shape=(rows, columns)).view(np.ndarray)
    except OSError as error:
        cause = f"cannot keep {amount} under {folder}: {error.strerror}"
        raise RunError(f"{cause}. Point TMPDIR at a disk with room.") from None


class GrowingMatrix:
    """Collects blocks of rows without holding them twice in memory. Narrow blocks are filled with zeros."""

    def __init__(self, width: int = 0, dtype: DTypeLike = np.float32) -> None:
        self._values = np.zeros((0, width), dtype)
        self.rows = 0

    def append(self, block: np.ndarray, share: float = 0) -> None:
        """`share` is how much of the input has been read with this block, or 0 if that is unknown."""
        (capacity, columns), width, end = self._values.shape, block.shape[1], self.rows + len(block)
        expected_rows = int(1.1 * end / share) if share else 0
        if width > columns or not capacity:
            # The slack keeps a file whose indices rise slowly from being copied for each block.
            self._move(max(end, expected_rows), max(width, columns * 9 // 8 if capacity else columns))
        elif end > capacity:
            longer = max(end, capacity * 17 // 16)
            if fits_in_memory(self._values.itemsize * longer * columns):
                self._values.resize((longer, columns), refcheck=False)
            else:
                self._move(max(end * 3 // 2, expected_rows), columns)
        self._values[self.rows : end, :width], self.rows = block, end

    def _move(self, rows: int, columns: int) -> None:
        larger = zeros(rows, columns, self._values.dtype)
        larger[: self.rows, : self._values.shape[1]] = self._values[: self.rows]
        self._values = larger

    def finish(self) -> np.ndarray:
        return self._values[: self.rows]
