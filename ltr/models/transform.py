"""Bring raw features to one scale. Fitted on training rows, and stored with the weights."""

from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor, nn

# Knots stand at even steps of the Gaussian, so that the tails get as many as the middle.
_KNOT_RANKS = np.array([NormalDist().cdf(z) for z in np.linspace(-3, 3, 13)])
_MAX_VALUE = 1e37  # Infinities are clamped to this, whose differences still fit in float32.
_MAX_Z = 10.0


class FeatureTransform(nn.Module):
    """Warps each feature, then z-scores it. NaN stays NaN, and a constant feature becomes 0."""

    center: Tensor
    scale: Tensor
    knots: Tensor
    slopes: Tensor

    def __init__(self, kind: str, features: int) -> None:
        super().__init__()
        self.kind = kind
        self.register_buffer("center", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        if kind == "quantile":
            self.register_buffer("knots", torch.zeros(len(_KNOT_RANKS), features))
            self.register_buffer("slopes", torch.zeros(len(_KNOT_RANKS) - 1, features))

    def forward(self, raw: Tensor) -> Tensor:
        # ONNX leaves it to each runtime whether a clamp keeps NaN, so there NaN goes round the transform.
        missing = raw.isnan() if torch.compiler.is_exporting() else None
        x = self._warp(raw if missing is None else raw.masked_fill(missing, 0))
        x = x.sub_(self.center).mul_(self.scale).clamp_(-_MAX_Z, _MAX_Z)
        return x if missing is None else x.masked_fill(missing, torch.nan)

    def _warp(self, raw: Tensor) -> Tensor:
        if self.kind == "quantile":
            # A piecewise-linear map as a sum of ramps, which needs no search and so vectorises.
            lows, highs = self.knots[:-1], self.knots[1:]
            if torch.compiler.is_exporting():  # All ramps at once, in few nodes.
                return ((raw[:, None].clamp(lows, highs) - lows) * self.slopes).sum(1)
            total = torch.zeros_like(raw)
            for low, high, slope in zip(lows, highs, self.slopes, strict=True):
                total.addcmul_(raw.clamp(low, high).sub_(low), slope)
            return total
        finite = raw.clamp(-_MAX_VALUE, _MAX_VALUE)
        if self.kind == "standard":
            return finite
        # ONNX has only log(1 + x), which in float32 would lose small values.
        sizes = finite.abs().double() if torch.compiler.is_exporting() else finite.abs()
        return sizes.log1p_().float().mul_(finite.sign())

    def typical(self, rows: int, random: np.random.Generator) -> np.ndarray:
        """Raw values `[rows, features]` that span what the transform was fitted to."""
        if self.kind == "quantile":
            knots = self.knots.numpy()
            pieces = random.integers(len(knots) - 1, size=(rows, knots.shape[1]))
            low, high = (np.take_along_axis(knots, pieces + side, 0) for side in (0, 1))
            return (low + random.random(low.shape) * (high - low)).astype(np.float32)
        std = self.scale.where(self.scale > 0, 1).reciprocal().numpy()
        values = self.center.numpy() + std * random.normal(size=(rows, len(std)))
        values = np.sign(values) * np.expm1(np.abs(values).clip(max=80)) if self.kind == "log" else values
        return values.clip(-_MAX_VALUE, _MAX_VALUE).astype(np.float32)

    def fit(self, sample: np.ndarray) -> None:
        columns = np.ascontiguousarray(sample.T)
        if self.kind == "quantile":
            for feature, column in enumerate(columns):
                knots, slopes = _ramps(np.sort(column[np.abs(column) < _MAX_VALUE]))
                self.knots[:, feature], self.slopes[:, feature] = map(torch.from_numpy, (knots, slopes))
        warped = self._warp(torch.from_numpy(columns).T).T.numpy()
        for feature, (column, values) in enumerate(zip(columns, warped, strict=True)):
            finite = values[np.abs(column) < _MAX_VALUE].astype(np.float64)
            varies = len(finite) and finite.min() < finite.max()
            self.center[feature] = finite.mean() if len(finite) else 0
            self.scale[feature] = min(1 / finite.std(), _MAX_VALUE) if varies else 0


def _ramps(ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots, and the slopes between them, that take each knot to the Gaussian value of its middle rank."""
    if not len(ascending):
        ascending = np.zeros(1, np.float32)
    knots = ascending[(_KNOT_RANKS * len(ascending)).astype(int)]
    if knots[0] == knots[-1]:  # A rare flag still gets a ramp.
        knots[0], knots[-1] = ascending[0], ascending[-1]
    below, up_to = ascending.searchsorted(knots, "left"), ascending.searchsorted(knots, "right")
    ranks = (below + up_to) / (2 * len(ascending))
    heights, widths = np.diff([NormalDist().inv_cdf(rank) for rank in ranks]), np.diff(knots.astype(float))
    return knots, heights / np.maximum(widths, 1 / _MAX_VALUE)
