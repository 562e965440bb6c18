"""Ranking losses as pure functions.

The losses share these arguments:
    scores: `[lists, docs]` model outputs. Leading dimensions, such as ensemble members, are allowed.
    labels: `[lists, docs]` relevance labels, where higher is better.
    mask: `[lists, docs]` booleans, true for real documents and false for padding. By default all are real.
    keep: `[lists, docs]` sampling probabilities. Weighting each document by `1 / keep` corrects for sampling.
    reduction: "mean" or "sum" over lists, or "none" for one loss per list.
"""

from ltr.losses.contrastive import supcon
from ltr.losses.pairwise import lambdaloss, lambdarank, ranknet
from ltr.losses.partial_order import preferences
from ltr.losses.plackett_luce import listmle
from ltr.losses.pointwise import bce, mse
from ltr.losses.smooth_ndcg import approx_ndcg, neural_ndcg
from ltr.losses.top_one import focal, listnet, top_one_kl
from ltr.losses.transport import wassrank
