"""Neural rankers trained with listwise losses."""

from importlib import import_module
from typing import TYPE_CHECKING

from ltr.errors import InputError, RunError

if TYPE_CHECKING:
    from ltr.api.metrics import evaluate
    from ltr.api.ranker import Ranker
    from ltr.api.terrier import PyTerrierStage

__version__ = "0.4.0"
__all__ = ["InputError", "Ranker", "RunError", "evaluate"]
_MODULES = {"Ranker": "ranker", "evaluate": "metrics", "PyTerrierStage": "terrier"}


def __getattr__(name: str) -> object:
    """The API loads on first use, so that the command's help does not wait for it."""
    if name not in _MODULES:
        raise AttributeError(f"module 'ltr' has no attribute {name!r}")
    return getattr(import_module(f"ltr.api.{_MODULES[name]}"), name)
