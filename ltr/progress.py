"""Long jobs report their progress here. Nothing shows unless the caller has set a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], object]
Display = Callable[[str, int | None, str], AbstractContextManager[Advance]]


@contextmanager
def _silent(title: str, total: int | None, unit: str) -> Iterator[Advance]:
    yield lambda amount: None


display: ContextVar[Display] = ContextVar("display", default=_silent)


def progress(title: str, total: int | None, unit: str) -> AbstractContextManager[Advance]:
    """A context that yields a function to call with each amount of work done."""
    return display.get()(title, total, unit)
