"""The supervised contrastive loss."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ltr.losses.lists import Reduction, mask_logits, reduce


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
    """`mean_p (logsumexp_a(z_i.z_a / tau) - z_i.z_p / tau)` averaged over anchors i with a positive p.

    `embeddings` is `[lists, docs, dimensions]` and `temperature` is tau (Khosla et al. 2020). `a` runs over
    the other documents in the list, and positives are those with a label within `tolerance` of the anchor's.
    `anchors` holds `[lists, count]` document indices. By default every document is an anchor.

    >>> z = torch.tensor([[[1, 0], [0.6, 0.8], [0, 1], [-1, 0]]])
    >>> supcon(z, torch.tensor([[1, 1, 0, 2]]), temperature=0.5)
    tensor(0.6215)
    """
    mask = torch.ones_like(labels, dtype=torch.bool) if mask is None else mask.bool()
    indices = torch.arange(labels.shape[-1], device=labels.device)
    anchors = indices.expand_as(labels) if anchors is None else anchors
    dtype = torch.promote_types(embeddings.dtype, torch.float32)
    z = normalize(embeddings.to(dtype).where(mask[..., None], 1), dim=-1)
    z_anchors = z.gather(-2, anchors[..., None].expand(*anchors.shape, z.shape[-1]))

    others = mask[..., None, :] & (anchors[..., None] != indices)
    positives = others & ((labels.gather(-1, anchors)[..., None] - labels[..., None, :]).abs() <= tolerance)
    counts = positives.sum(-1) * mask.gather(-1, anchors)
    log_p = mask_logits((z_anchors / temperature) @ z.mT, others).log_softmax(-1)
    per_anchor = -log_p.where(positives, 0).sum(-1) * (counts > 0) / counts.clamp(min=1)
    return reduce(per_anchor.sum(-1) / (counts > 0).sum(-1).clamp(min=1), reduction)
