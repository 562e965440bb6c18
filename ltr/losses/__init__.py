"""Ranking losses as pure functions.

Each takes `scores` and `labels` of shape `[lists, docs]` and an optional boolean `mask` that is true for
real documents. `keep` gives each document's probability of having been sampled, and corrects for the draw.
`reduction` is "mean" over lists, "sum", or "none" for one value a list.
"""

from ltr.losses.contrastive import supcon
from ltr.losses.plackett_luce import listmle
from ltr.losses.top_one import focal, listnet, top_one_kl

__all__ = ["focal", "listmle", "listnet", "supcon", "top_one_kl"]
