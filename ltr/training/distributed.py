"""Collectives under `torchrun`. With a single process, each does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

Value = TypeVar("Value")


class ProcessGroup:
    def __init__(self, rank: int = 0, world_size: int = 1) -> None:
        self.rank, self.world_size = rank, world_size

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace the tensor by its sum over all processes."""
        if self.world_size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def broadcast(self, tensor: Tensor) -> None:
        """Replace the tensor by rank 0's."""
        if self.world_size > 1 and tensor.numel():
            distributed.broadcast(tensor.view(torch.uint8) if tensor.dtype == torch.bool else tensor, 0)

    def all_gather(self, value: Value) -> list[Value]:
        """Each process's value, by rank."""
        values = [value] * self.world_size
        if self.world_size > 1:
            distributed.all_gather_object(values, value)
        return values


SINGLE_PROCESS = ProcessGroup()


@contextmanager
def process_group(device: torch.device) -> Iterator[ProcessGroup]:
    """The processes that `torchrun` started, if it did."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield SINGLE_PROCESS
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
