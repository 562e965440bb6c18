"""Input noise and dropout."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import dropout

_POOL_SIZE = 1 << 20  # Each pool is stored twice over, as a ring, so that a window may start anywhere in it.


class Noise:
    """`std` is that of the Gaussian noise, and `rate` the share of units that dropout silences."""

    def __init__(self, std: float, rate: float) -> None:
        self.std, self.rate = std, rate

    def add_gaussian(self, x: Tensor, scale: Tensor) -> Tensor:
        return x.addcmul(torch.randn_like(x), scale.to(x.dtype), value=self.std) if self.std else x

    def dropout(self, x: Tensor) -> Tensor:
        return dropout(x, self.rate)

    def uniform(self, like: Tensor) -> Tensor:
        """Uniform numbers from 0 to 1."""
        return torch.rand(like.shape, device=like.device)


class PooledNoise(Noise):
    """Random windows of pools that are drawn once. On a CPU, fresh numbers cost more than the layers."""

    def __init__(self, std: float, rate: float, dtype: torch.dtype) -> None:
        self._noise = torch.randn(_POOL_SIZE).mul_(std).to(dtype).repeat(2) if std else None
        self._masks = torch.rand(_POOL_SIZE).ge_(rate).div_(1 - rate).to(dtype).repeat(2) if rate else None

    def add_gaussian(self, x: Tensor, scale: Tensor) -> Tensor:
        return x if self._noise is None else x.addcmul(_window(self._noise, x), scale.to(x.dtype))

    def dropout(self, x: Tensor) -> Tensor:
        return x if self._masks is None else x * _window(self._masks, x)

    def uniform(self, like: Tensor) -> Tensor:
        return _window(self._uniform, like)

    @cached_property
    def _uniform(self) -> Tensor:
        return torch.rand(_POOL_SIZE, generator=torch.Generator().manual_seed(0)).repeat(2)


def _window(ring: Tensor, like: Tensor) -> Tensor:
    sizes = [min(_POOL_SIZE, like.numel() - done) for done in range(0, like.numel(), _POOL_SIZE)]
    starts = torch.randint(_POOL_SIZE, (len(sizes),)).tolist()
    pieces = [ring[start : start + size] for start, size in zip(starts, sizes, strict=True)]
    return (torch.cat(pieces) if len(pieces) > 1 else pieces[0] if pieces else ring[:0]).view(like.shape)
