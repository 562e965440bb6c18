"""Collectives under `torchrun`. With a single process each does nothing, and none imports torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ltr.errors import RunError

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class ProcessGroup:
    """All processes must make the same calls in the same order."""

    rank: int = 0
    world_size: int = 1

    def all_reduce[Value](self, values: Value) -> Value:
        """Replace a contiguous tensor or array by its sum over all processes."""
        if self.world_size > 1:
            import torch

            _collective("all_reduce", torch.as_tensor(values))
        return values

    def sum(self, number: float) -> float:
        return float(self.all_reduce(np.array(number, np.float64)))

    def broadcast(self, tensor: torch.Tensor) -> None:
        """Replace the tensor by rank 0's."""
        if self.world_size > 1 and tensor.numel():
            _collective("broadcast", tensor, 0)

    def all_gather[Value](self, value: Value) -> list[Value]:
        """Each process's value, by rank."""
        values = [value] * self.world_size
        if self.world_size > 1:
            _collective("all_gather_object", values, value)
        return values


SINGLE_PROCESS = ProcessGroup()


def _collective(name: str, *arguments: Any) -> None:
    from torch import distributed

    try:
        getattr(distributed, name)(*arguments)
    except RuntimeError as error:
        if "out of memory" in str(error):
            raise
        cause = str(error).strip().splitlines()[0].rpartition("] ")[2].partition(". ")[0][:200]
        remedy = "See its own output, and go on with --resume."
        raise RunError(f"Another process has stopped or cannot be reached ({cause}). {remedy}") from error


def processes_on_node() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@contextmanager
def process_group() -> Iterator[ProcessGroup]:
    """The processes that `torchrun` started, if it did."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield SINGLE_PROCESS
        return
    from torch import cuda, distributed

    has_nccl = cuda.is_available() and distributed.is_nccl_available()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
