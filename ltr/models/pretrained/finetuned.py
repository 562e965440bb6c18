"""A cross-encoder that trains with the rest of the model."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ltr.data.dataset import centered, offsets_of
from ltr.models.pretrained.network import Network, TextModel, batches_by_length, run_by_length

# How many hidden values a pass keeps for its gradient, each at some 70 bytes. The rest is computed twice.
_KEPT_VALUES = {"cpu": 20_000_000, "cuda": 150_000_000}
_MIN_GAIN = 0.1


class FineTuned(nn.Module):
    """Gives each row's standardised logit, `[rows, 1]`.

    The backbone reads it, and `gain` times it is also added to the score. That direct path gives the network
    a useful gradient from the first step, while the backbone is still random.
    """

    center: Tensor
    scale: Tensor
    _remembered: dict[bytes, Tensor] | None = None

    def __init__(self, model: TextModel) -> None:
        super().__init__()
        self.network = Network(model)
        # Most words are too rare to learn from, and their table would double the optimiser's work.
        self.network.network.get_input_embeddings().requires_grad_(False)
        self.gain = nn.Parameter(torch.ones(()))
        self.register_buffer("center", torch.zeros(()))
        self.register_buffer("scale", torch.ones(()))

    def forward(self, tokens: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        if torch.compiler.is_exporting():
            logits = self.network(tokens)
        elif self._remembered is None:
            logits = self._logits(tokens, dtype)
        elif (logits := self._remembered.get(key := tokens.cpu().numpy().tobytes())) is None:
            logits = self._remembered[key] = self._logits(tokens, dtype)
        return (logits - self.center) * self.scale

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Keep the logits of each chunk of rows."""
        self._remembered = {}
        try:
            yield
        finally:
            self._remembered = None

    def _logits(self, tokens: Tensor, dtype: torch.dtype) -> Tensor:
        tokens, copies = tokens.unique(dim=0, return_inverse=True)  # A batch's filler repeats its rows.
        batches = (
            self._with_gradients(tokens, dtype)
            if torch.is_grad_enabled()
            else run_by_length(self.network, tokens, tokens.device)
        )
        rows, logits = map(torch.cat, zip(*batches, strict=True))
        return logits[rows.argsort()[copies]]

    def _with_gradients(self, tokens: Tensor, dtype: torch.dtype) -> list[tuple[Tensor, Tensor]]:
        config, device, outputs = self.network.network.config, tokens.device, []
        room = _KEPT_VALUES[device.type] // (config.hidden_size * config.num_hidden_layers)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            for index, batch in batches_by_length(tokens, device):
                room -= batch.numel()
                outputs.append(
                    (
                        index,
                        checkpoint(self.network, batch, use_reentrant=False)
                        if room < 0
                        else self.network(batch),
                    )
                )
        return outputs

    @torch.no_grad()
    def calibrate(self, tokens: Tensor, relevance: np.ndarray, lengths: np.ndarray) -> None:
        """Fit the scale and the gain to a few lists, the gain by one Newton step of ListNet from 0."""
        logits = self._logits(tokens, torch.float32)[:, 0].cpu().numpy().astype(np.float64)
        self.center.fill_(logits.mean())
        self.scale.fill_(scale := 1 / max(logits.std(), 1e-2))
        starts, within = offsets_of(lengths)[:-1], centered(logits * scale, lengths)
        gains = relevance - np.minimum.reduceat(relevance, starts).repeat(lengths)
        targets = gains / np.add.reduceat(gains, starts).clip(1e-9).repeat(lengths)
        curvature = (within**2 / lengths.repeat(lengths)).sum()
        self.gain.fill_(max(targets @ within / (curvature + 1), _MIN_GAIN))
