"""Long jobs report their progress here. Nothing shows unless the caller has set a display."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], object]
Display = Callable[[str, int | None, str], AbstractContextManager[Advance]]


display: ContextVar[Display] = ContextVar("display", default=lambda *_: nullcontext(lambda amount: None))


def progress(title: str, total: int | None, unit: str) -> AbstractContextManager[Advance]:
    """A context that yields a function to call with each amount of work done."""
    return display.get()(title, total, unit)
