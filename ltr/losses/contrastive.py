"""The supervised contrastive loss."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ltr.losses.lists import Reduction, hide, reduce


def supcon(
    embeddings: Tensor,
    labels: Tensor,
    mask: Tensor | None = None,
    *,
    temperature: float = 0.1,
    tolerance: float = 0.0,
    anchors: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`mean_p (logsumexp_a(z_i.z_a / tau) - z_i.z_p / tau)` over the anchors i that have a partner p.

    `embeddings` is `[lists, docs, dimensions]`, and each list is a scope. Partners share a label, and
    `a` runs over all other documents (Khosla et al. 2020). `anchors`, of shape `[lists, count]`, picks
    the documents that act as anchors; by default all do.

    >>> z = torch.tensor([[[1, 0], [0.6, 0.8], [0, 1], [-1, 0]]])
    >>> supcon(z, torch.tensor([[1, 1, 0, 2]]), temperature=0.5)
    tensor(0.6215)
    """
    mask = torch.ones_like(labels, dtype=torch.bool) if mask is None else mask.bool()
    places = torch.arange(labels.shape[-1], device=labels.device)
    anchors = places.expand_as(labels) if anchors is None else anchors
    dtype = torch.promote_types(embeddings.dtype, torch.float32)
    units = normalize(embeddings.to(dtype).where(mask[..., None], 1), dim=-1)
    anchor_units = units.gather(-2, anchors[..., None].expand(*anchors.shape, units.shape[-1]))

    others = mask[..., None, :] & (anchors[..., None] != places)
    partners = others & ((labels.gather(-1, anchors)[..., None] - labels[..., None, :]).abs() <= tolerance)
    counts = partners.sum(-1) * mask.gather(-1, anchors)
    log_p = hide((anchor_units / temperature) @ units.mT, others).log_softmax(-1)
    each = -log_p.where(partners, 0).sum(-1) * (counts > 0) / counts.clamp(min=1)
    return reduce(each.sum(-1) / (counts > 0).sum(-1).clamp(min=1), reduction)
