"""CUDA graphs. A small network's kernels take less time to run than Python takes to launch them."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ltr.batching.padding import to_device
from ltr.config import Config

_MAX_GRAPHS = 100  # Rarer shapes run without one.


def can_capture(config: Config, device: torch.device) -> bool:
    """Whether a pass is the same kernels for all batches of one shape, and never waits for the host.

    `device` is where the features lie.
    """
    model, supcon = config.model, config.loss.supcon
    if device.type != "cuda" or model.type != "mlp" or model.finetune:
        return False
    if config.data.preferences or config.train.detect_anomaly:
        return False
    spans_lists = supcon is not None and supcon.scope != "query"
    return not (spans_lists or any(term.synchronizes for term in config.loss.terms))


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor


class Replayer:
    """Calls functions on copies of arrays on the device. If `enabled`, a call that recurs becomes a graph."""

    def __init__(self, device: torch.device, enabled: bool) -> None:
        self.device, self.enabled = device, enabled
        self._graphs: dict[Hashable, _Graph] = {}
        self._seen: set[Hashable] = set()

    def __call__(
        self, key: Hashable, function: Callable[..., Tensor], arrays: Sequence[np.ndarray]
    ) -> Tensor:
        """Calls with equal keys must differ only in the values of the arrays and of tensors that live on."""
        if not self.enabled:
            return function(*(to_device(each, self.device) for each in arrays))
        if key not in self._graphs:
            inputs = [to_device(each, self.device) for each in arrays]
            if key not in self._seen or len(self._graphs) >= _MAX_GRAPHS:
                self._seen.add(key)  # The first call also loads kernels, which a capture cannot.
                return function(*inputs)
            self._graphs[key] = self._capture(function, inputs)
        graph, inputs, output = self._graphs[key]
        for tensor, array in zip(inputs, arrays, strict=True):
            tensor.copy_(torch.from_numpy(array).pin_memory(), non_blocking=True)
        with torch.cuda.device(self.device):
            graph.replay()
        return output.clone()  # The graphs share their memory, so the next one may overwrite it.

    def _capture(self, function: Callable[..., Tensor], inputs: list[Tensor]) -> _Graph:
        """`torch.cuda.graph` would also empty the allocator's cache, which takes longer than an epoch."""
        graph, earlier = torch.cuda.CUDAGraph(), next(iter(self._graphs.values()), None)
        if not earlier:
            self._stream = torch.cuda.Stream(self.device)
        torch.cuda.synchronize(self.device)
        with torch.cuda.stream(self._stream):
            graph.capture_begin(earlier.graph.pool() if earlier else None, capture_error_mode="thread_local")
            try:
                output = function(*inputs)
            finally:
                graph.capture_end()
        return _Graph(graph, inputs, output)
