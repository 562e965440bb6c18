"""A user's own loss function, named as `package.module:function`."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from pydantic import ConfigDict, Field, model_validator
from torch import Tensor

from ltr import own
from ltr.batching.batches import Padded
from ltr.config.base import guess_type
from ltr.config.losses import Loss
from ltr.errors import InputError, RunError


class OwnLoss(Loss):
    """Any further key is passed to the function, which is imported only when training needs it."""

    model_config = ConfigDict(extra="allow")
    name: str = Field(pattern=f"^{own.NAME}$")

    @model_validator(mode="before")
    @classmethod
    def _typed(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values | {key: guess_type(values[key]) for key in values if key not in cls.model_fields}

    @property
    def exponentiates(self) -> bool:
        return False

    def imported(self) -> Callable[..., Tensor]:
        function: Callable[..., Tensor] = own.imported(own.allow(self.name), "loss.name")
        try:
            own.signature(function).bind_partial(None, None, None, **self.options)
        except (TypeError, ValueError) as error:
            remedy = "It must be a function of (scores, labels, mask)."
            raise InputError(f"loss.name: cannot use {self.name}: {error}. {remedy}") from None
        return function

    def __call__(self, scores: Tensor, lists: Padded) -> Tensor:
        function = self.imported()
        offered = {"reduction": "none", "keep": lists.keep, "top_label": lists.top_label}
        options = {key: offered[key] for key in own.signature(function).parameters if key in offered}
        options |= self.options
        try:
            losses = [function(member, lists.labels * lists.mask, lists.mask, **options) for member in scores]
        except Exception as error:
            frame = inspect.trace()[min(2, len(inspect.trace()) - 1)]
            raise RunError(f"{frame.filename}:{frame.lineno}: {self.name} raised {error!r}.") from error
        first, count = losses[0], len(lists.mask)
        if not (isinstance(first, Tensor) and first.requires_grad and first.shape in ((), (count,))):
            raise InputError(
                f"loss.name: {self.name} must return a tensor computed from the scores, "
                "with one value for each list or their mean."
            )
        return torch.stack([loss.float().expand(count) for loss in losses])
