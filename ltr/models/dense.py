"""A linear layer for each member of an ensemble."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear

ROW_MULTIPLE = 64
# As a 1x1 convolution a layer runs in oneDNN, which on AMD with AVX-512 has twice MKL's float32 rate.
_CONVOLVES = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


class Dense(nn.Module):
    """Maps `[rows, members * inputs]` to `[rows, members * outputs]`, in the precision of its input."""

    def __init__(self, inputs: int, outputs: int, members: int = 1) -> None:
        super().__init__()
        self.members = members
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(members * outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members * outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight.to(x.dtype), self.bias.to(x.dtype)
        if _CONVOLVES and x.is_cpu and not torch.compiler.is_exporting() and len(x) % ROW_MULTIPLE == 0:
            image = x.view(-1, 1, ROW_MULTIPLE, x.shape[1]).permute(0, 3, 1, 2)
            result = conv2d(image, weight[:, :, None, None], bias, groups=self.members)
            return result.permute(0, 2, 3, 1).reshape(len(x), -1)
        if self.members == 1:
            return linear(x, weight, bias)
        by_member = x.unflatten(1, (self.members, -1)).transpose(0, 1)
        products = bias.view(self.members, 1, -1).baddbmm(
            by_member, weight.unflatten(0, (self.members, -1)).mT
        )
        return products.transpose(0, 1).flatten(1)
