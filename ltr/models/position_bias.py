"""Position bias: the log of the probability that a user examines each position."""

import numpy as np
import torch
from torch import Tensor, nn

from ltr.data.dataset import Dataset
from ltr.feedback import BUCKET_STARTS, position_buckets

_LR_SCALE = 4.0  # These few parameters have further to go than a weight, and Adam moves all alike.


class PositionBias(nn.Module):
    """Two curves over the position buckets, neither of which is used when scoring.

    `terms` are added to the scores in training, so they are in the loss's own units. `steps` are fitted to
    the clicks beside the ranker, so they give propensities under any loss. Both hold the change from bucket
    to bucket, which keeps one with few clicks near its neighbours.
    """

    def __init__(self, first: int, last: int) -> None:
        super().__init__()
        self.first, (self.top, self.bottom) = first, position_buckets(np.array([first, last])).tolist()
        self.terms, self.steps = (nn.Parameter(torch.zeros(len(BUCKET_STARTS))) for _ in range(2))
        self.log_sharpness = nn.Parameter(torch.zeros(()))

    def initialize(self, data: Dataset, positions: np.ndarray) -> None:
        """Start from each bucket's clicks over those expected if position had no effect."""
        buckets, clicks = position_buckets(positions), data.feedback.grades.clip(0).astype(np.float32)
        by_chance = (np.add.reduceat(clicks, data.offsets[:-1]) / data.lengths).repeat(data.lengths)
        observed, expected = np.bincount(buckets, clicks), np.bincount(buckets, by_chance)
        shown = np.flatnonzero(expected)
        ratios = (observed[shown] + 1) / (expected[shown] + 1)
        curve = np.log(np.interp(np.arange(len(self.steps)), shown, ratios))
        self.steps.data.copy_(torch.from_numpy(np.diff(curve, prepend=curve[0]) / _LR_SCALE))

    def forward(self, scores: Tensor, buckets: Tensor) -> tuple[Tensor, Tensor]:
        """From scores `[members, rows]`, those that the loss sees, and each row's click logit."""
        relevance = (_LR_SCALE * self.log_sharpness).exp() * scores.detach().mean(0)
        term, examination = (self._levels(each).index_select(0, buckets) for each in (self.terms, self.steps))
        return scores + term, relevance + examination

    def curve(self) -> list[float]:
        """Each bucket's propensity, relative to the top one."""
        return self._levels(self.steps).detach().exp().tolist()

    def by_position(self) -> dict[int, float]:
        """The propensity at the first position of each bucket that was shown."""
        shown = slice(self.top, self.bottom + 1)
        return dict(zip(BUCKET_STARTS[shown].clip(self.first).tolist(), self.curve()[shown], strict=True))

    def _levels(self, changes: Tensor) -> Tensor:
        levels = _LR_SCALE * changes.cumsum(0)
        return levels - levels[self.top]
