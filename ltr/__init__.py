"""Neural rankers trained with listwise losses."""

from typing import TYPE_CHECKING

from ltr.errors import InputError, RunError

if TYPE_CHECKING:
    from ltr.api import Ranker, evaluate

__version__ = "0.3.0"
__all__ = ["InputError", "Ranker", "RunError", "evaluate"]


def __getattr__(name: str) -> object:
    """The API loads on first use, so that the command's help does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'ltr' has no attribute {name!r}")
    from ltr import api

    return getattr(api, name)
