"""The parts that a config can name. Each is imported on first use, so a config can be read without torch."""

import pkgutil
from functools import cache
from typing import Any

from ltr.errors import InputError, suggestion

# A column gets the last kind that recognises it.
KINDS = {
    "numeric": "ltr.columns.numeric:Numeric",
    "categorical": "ltr.columns.categorical:Categorical",
    "text": "ltr.columns.text:Text",
    "tags": "ltr.columns.tags:Tags",
    "vectors": "ltr.columns.vectors:Vectors",
    "times": "ltr.columns.times:Times",
}
BACKBONES = {
    "mlp": "ltr.models.backbones.mlp:MLP",
    "attention": "ltr.models.backbones.attention:LatentCross",
}
LOSSES = {
    "listnet": "ltr.losses.top_one:ListNet",
    "focal": "ltr.losses.top_one:Focal",
    "listmle": "ltr.losses.plackett_luce:ListMLE",
    "mse": "ltr.losses.pointwise:MSE",
    "bce": "ltr.losses.pointwise:BCE",
    "ranknet": "ltr.losses.pairwise:RankNet",
    "lambdarank": "ltr.losses.pairwise:LambdaRank",
    "lambdaloss": "ltr.losses.pairwise:LambdaLoss",
    "approx_ndcg": "ltr.losses.smooth_ndcg:ApproxNDCG",
    "neural_ndcg": "ltr.losses.smooth_ndcg:NeuralNDCG",
    "wassrank": "ltr.losses.transport:WassRank",
}
METRICS = {
    "ndcg": "ltr.metrics.graded:NDCG",
    "err": "ltr.metrics.graded:ERR",
    "map": "ltr.metrics.binary:MAP",
    "mrr": "ltr.metrics.binary:MRR",
    "precision": "ltr.metrics.binary:Precision",
    "recall": "ltr.metrics.binary:Recall",
    "pair_accuracy": "ltr.metrics.pair_accuracy:PairAccuracy",
}
_resolve = cache(pkgutil.resolve_name)


def load(registry: dict[str, str], name: str, what: str = "part") -> Any:
    """The class that `registry` has under `name`. `what` names the registry in the error."""
    if name not in registry:
        raise InputError(f"There is no {what} {name!r}. {suggestion(name, registry)}")
    return _resolve(registry[name])
