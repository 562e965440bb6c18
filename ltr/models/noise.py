"""Input noise and dropout, as random windows of pools that are drawn once."""

from functools import cached_property

import torch
from torch import Tensor

_POOL_SIZE = 1 << 20  # Each pool is stored twice over, as a ring, so that a window may start anywhere in it.


class Noise:
    """Fresh random numbers on a CPU cost more than the matrix multiplications. A window costs nothing."""

    def __init__(self, noise: float, dropout: float, dtype: torch.dtype, device: torch.device) -> None:
        self._device = device
        self._noise = torch.randn(_POOL_SIZE).mul_(noise).to(device, dtype).repeat(2) if noise else None
        self._masks = None
        if dropout:
            self._masks = torch.rand(_POOL_SIZE).ge_(dropout).div_(1 - dropout).to(device, dtype).repeat(2)

    def add_gaussian(self, x: Tensor, scale: Tensor) -> Tensor:
        return x if self._noise is None else x.addcmul(_window(self._noise, x), scale.to(x.dtype))

    def dropout(self, x: Tensor) -> Tensor:
        return x if self._masks is None else x * _window(self._masks, x)

    def uniform(self, like: Tensor) -> Tensor:
        """Uniform numbers from 0 to 1."""
        return _window(self._uniform, like)

    @cached_property
    def _uniform(self) -> Tensor:
        return torch.rand(_POOL_SIZE, generator=torch.Generator().manual_seed(0)).to(self._device).repeat(2)


def _window(ring: Tensor, like: Tensor) -> Tensor:
    sizes = [min(_POOL_SIZE, like.numel() - done) for done in range(0, like.numel(), _POOL_SIZE)]
    starts = torch.randint(_POOL_SIZE, (len(sizes),)).tolist()
    pieces = [ring[start : start + size] for start, size in zip(starts, sizes, strict=True)]
    return (torch.cat(pieces) if len(pieces) > 1 else pieces[0] if pieces else ring[:0]).view(like.shape)
