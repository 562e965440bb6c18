"""Ranking losses as pure functions.

Each takes `scores` and `labels` of shape `[lists, docs]` and an optional boolean `mask` that is true for
real documents. `keep` gives each document's probability of having been sampled, and corrects for the draw.
`reduction` is "mean" over lists, "sum", or "none" for one value a list.
"""

from ltr.losses.contrastive import supcon
from ltr.losses.pairwise import lambdaloss, lambdarank, ranknet
from ltr.losses.partial_order import preferences
from ltr.losses.plackett_luce import listmle
from ltr.losses.pointwise import bce, mse
from ltr.losses.smooth_ndcg import approx_ndcg, neural_ndcg
from ltr.losses.top_one import focal, listnet, top_one_kl
from ltr.losses.transport import wassrank

__all__ = [
    "approx_ndcg",
    "bce",
    "focal",
    "lambdaloss",
    "lambdarank",
    "listmle",
    "listnet",
    "mse",
    "neural_ndcg",
    "preferences",
    "ranknet",
    "supcon",
    "top_one_kl",
    "wassrank",
]
