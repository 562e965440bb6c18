"""Position bias: the log of the chance that a user looks at each position."""

import numpy as np
import torch
from torch import Tensor, nn

from ltr.data.clicks import SLOT_STARTS


class Examination(nn.Module):
    """Added to the scores in training, and never when scoring.

    The parameters are the steps from slot to slot, so a slot with few clicks stays near its neighbours.
    """

    def __init__(self, top_slot: int) -> None:
        super().__init__()
        self.top_slot = top_slot
        self.steps = nn.Parameter(torch.zeros(len(SLOT_STARTS)))

    def start_from(self, curve: np.ndarray) -> None:
        self.steps.data.copy_(torch.from_numpy(np.diff(np.log(curve), prepend=np.log(curve[0]))))

    def forward(self, slots: Tensor) -> Tensor:
        return self._levels().index_select(0, slots)

    def curve(self) -> np.ndarray:
        """For each slot, relative to the top one."""
        return self._levels().detach().exp().cpu().numpy()

    def _levels(self) -> Tensor:
        levels = self.steps.cumsum(0)
        return levels - levels[self.top_slot]
