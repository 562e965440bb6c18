"""Tight loops, compiled by numba on first use and kept on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba

# Without its runtime numba counts no references, which halves the parser's time. The price is that
# compiled functions cannot allocate: callers pass in the arrays to fill.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that releases the GIL, so that threads can share its work."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles again.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function into each compiled caller."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
