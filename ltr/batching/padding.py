"""Pad lists of different lengths without wasting work on the padding."""

import numpy as np
import torch
from torch import Tensor

CPU = torch.device("cpu")
# Lists are padded apart when that saves this many cells: about the fixed cost of one call of a loss.
_MIN_SAVED_CELLS = 30_000


def padded_index(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's row and the mask of the real cells, `[lists, docs]`. Padding repeats a list's first row."""
    columns = np.arange(lengths.max())
    mask = columns < lengths[:, None]
    return starts[:, None] + columns * mask, mask


def length_groups(lengths: np.ndarray, power: int = 1, start: int = 0) -> list[slice]:
    """Split descending lengths wherever that spares the shorter lists much work, which grows by `power`."""
    saved = (lengths[0] ** power - lengths**power) * np.arange(len(lengths), 0, -1)
    cut = int(saved.argmax())
    if saved[cut] < _MIN_SAVED_CELLS:
        return [slice(start, start + len(lengths))]
    return length_groups(lengths[:cut], power, start) + length_groups(lengths[cut:], power, start + cut)


def rounded_rows(rows: int) -> int:
    """Round up to one of few sizes, since oneDNN builds a kernel for each shape.

    No list points at the filler rows, so they reach no loss and no statistic.
    """
    step = max(64, (1 << rows.bit_length()) // 32)
    return -(-rows // step) * step


def to_device(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """A copy from pinned memory does not wait for the work that the GPU has queued."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and tensor.is_cpu:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)
