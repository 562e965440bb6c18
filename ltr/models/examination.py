"""Position bias: the log of the chance that a user looks at each position."""

import numpy as np
import torch
from torch import Tensor, nn

from ltr.data.clicks import SLOT_STARTS

_PACE = 4.0  # These few parameters have further to go than a weight, and Adam moves all alike.


class Examination(nn.Module):
    """Two curves over the slots, neither of which is used when scoring.

    `terms` are added to the scores in training, so they are in the loss's own units. `steps` are fitted to
    the clicks beside the ranker, so they give chances under any loss. Both hold the change from slot to slot,
    which keeps a slot with few clicks near its neighbours.
    """

    def __init__(self, top_slot: int) -> None:
        super().__init__()
        self.top_slot = top_slot
        self.terms, self.steps = (nn.Parameter(torch.zeros(len(SLOT_STARTS))) for _ in range(2))
        self.log_sharpness = nn.Parameter(torch.zeros(()))

    def start_from(self, curve: np.ndarray) -> None:
        self.steps.data.copy_(torch.from_numpy(np.diff(np.log(curve), prepend=np.log(curve[0])) / _PACE))

    def forward(self, scores: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
        """The scores that the loss sees, and each row's logit of being clicked."""
        relevance = (_PACE * self.log_sharpness).exp() * scores.detach().mean(0)
        term, looked_at = (
            self._levels(changes).index_select(0, slots) for changes in (self.terms, self.steps)
        )
        return scores + term, relevance + looked_at

    def curve(self) -> np.ndarray:
        """Each slot's chance of being looked at, relative to the top one."""
        return self._levels(self.steps).detach().exp().cpu().numpy()

    def _levels(self, changes: Tensor) -> Tensor:
        levels = _PACE * changes.cumsum(0)
        return levels - levels[self.top_slot]
