"""Say where training stopped being finite, and what to try."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ltr.errors import RunError, some

REMEDY = "Lower train.lr, or raise train.warmup_steps."


@dataclass(frozen=True)
class Pass:
    """A forward pass, remembered in case it turns out to be the first that went wrong."""

    step: int
    lists: np.ndarray
    losses: Tensor | None = None

    def describe(self, queries: np.ndarray, cause: str, among: np.ndarray | slice = slice(None)) -> str:
        involved = some(queries[self.lists[among]])
        return f"Training stopped at step {self.step + 1}, on queries {involved}. {cause}"


def first_divergence(passes: list[Pass], norms: dict[int, Tensor], queries: np.ndarray) -> tuple[float, str]:
    """The step, and its message. A bad loss comes before the bad gradient of its step."""
    hint = f"train.detect_anomaly=true names the operation. {REMEDY}"
    found = [(np.inf, f"The loss overflowed. {REMEDY}")]
    for each in passes:
        if each.losses is not None and (bad := ~each.losses.isfinite().cpu().numpy()).any():
            found.append((each.step, each.describe(queries, f"The loss is not finite; {hint}", bad)))
            break
        if not norms[each.step].isfinite():
            found.append((each.step + 0.5, each.describe(queries, f"The gradient is not finite; {hint}")))
    return min(found)


@contextmanager
def detecting_anomalies(current: Pass, queries: np.ndarray) -> Iterator[None]:
    try:
        with torch.autograd.set_detect_anomaly(True), warnings.catch_warnings(record=True):
            yield
    except RuntimeError as error:
        raise RunError(current.describe(queries, f"{error} {REMEDY}")) from None
