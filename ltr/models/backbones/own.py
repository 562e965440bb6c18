"""A user's own backbone: any torch module from the encoder's output to a score or a vector for each row."""

import inspect
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from ltr import own
from ltr.errors import InputError, RunError
from ltr.models.encoder import Encoder
from ltr.models.layout import Layout
from ltr.models.noise import Noise
from ltr.models.spec import Architecture


class OwnBackbone(nn.Module):
    """If the module's `forward` takes a `mask`, it gets padded lists. Otherwise it gets rows."""

    members = 1

    def __init__(self, encoder: Encoder, architecture: Architecture) -> None:
        super().__init__()
        self.name, inputs = architecture.type, len(encoder.sources)
        make: Any = own.imported(self.name, "model.type")
        try:
            if isinstance(make, nn.Module):
                raise TypeError("it is an instance, and each fit needs a new one")
            self.module: nn.Module = make(inputs, **architecture.options)
            self.reads_lists = "mask" in own.signature(self.module.forward).parameters
            with torch.no_grad():
                shape = self.eval()._run(torch.zeros(3, inputs), Layout()).shape
            if len(shape) != 2 or shape[0] != 3:
                raise ValueError(f"for 3 rows it gives the shape {list(shape)}")
        except Exception as error:
            wanted = "a torch module class that takes the number of inputs and model.options"
            raise InputError(
                f"model.type: cannot use {self.name}: {error}. It must be {wanted}, "
                "and maps [rows, inputs], or with a mask [lists, docs, inputs], to scores or vectors."
            ) from error
        self.width = shape[1]

    def forward(self, x: Tensor, layout: Layout, noise: Noise | None) -> Tensor:
        try:
            with (
                torch.autocast(x.device.type, torch.bfloat16) if x.dtype == torch.bfloat16 else nullcontext()
            ):
                return self._run(x.float(), layout).to(x.dtype)
        except Exception as error:
            frames = [each for each in inspect.trace() if "torch" not in each.filename.split("/")]
            raise RunError(
                f"{frames[-1].filename}:{frames[-1].lineno}: {self.name} raised {error!r}."
            ) from error

    def _run(self, x: Tensor, layout: Layout) -> Tensor:
        output = layout.by_list(x, self._on_lists) if self.reads_lists else self.module(x)
        return output[:, None] if output.ndim == 1 else output

    def _on_lists(self, lists: Tensor, mask: Tensor | None) -> Tensor:
        result: Tensor = self.module(
            lists, mask=torch.ones_like(lists[:, :, 0], dtype=torch.bool) if mask is None else mask
        )
        return result
