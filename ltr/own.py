"""Users' own losses, backbones and metrics, named as `package.module:name`.

A checkpoint only names them. They are imported once the user has asked for them, in a training config, on
the command line or by passing the object.
"""

import inspect
import pkgutil
import re
from annotationlib import Format
from functools import partial
from itertools import chain, count
from typing import Any

from ltr.errors import InputError

NAME = r"[\w.]+:[\w.]+"
_allowed: dict[str, Any] = {}  # The object, or None until it is imported.


def is_own(name: str) -> bool:
    return ":" in name


def signature(function: Any) -> inspect.Signature:
    """Annotations stay unevaluated, since they may name what is imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.STRING)


def allow(part: Any) -> Any:
    """Note that the user has asked for a part. Returns its name, and any other value as it is."""
    if isinstance(part, str) and is_own(part):
        _allowed.setdefault(_without_cutoff(part), None)
    if not callable(part):
        return part
    named = part.func if isinstance(part, partial) else part
    written = getattr(named, "__qualname__", f"<{type(part).__name__}>")
    name = f"{named.__module__}:" + re.sub(r"\W", "", written.rpartition(".")[2])
    # A function that is defined again takes over its name. Lambdas, closures and partials need one each.
    if "<" in written or named is not part:
        names = chain([name], (f"{name}_{number}" for number in count(2)))
        name = next(each for each in names if _allowed.get(each) in (None, part))
    _allowed[name] = part
    return name


def is_allowed(name: str) -> bool:
    return not is_own(name) or _allowed_as(name) is not None


def _without_cutoff(name: str) -> str:
    return name.partition("@")[0]


def _allowed_as(name: str) -> str | None:
    """A part may have moved, as from a notebook to a module, if it has kept its own name."""
    name = _without_cutoff(name)
    moved = (each for each in reversed(_allowed) if each.partition(":")[2] == name.partition(":")[2])
    return name if name in _allowed else next(moved, None)


def imported(name: str, setting: str) -> Any:
    """`setting` is the one that names such a part."""
    if not (allowed := _allowed_as(name := _without_cutoff(name))):
        typed = name.replace("__main__:", "MODULE:")  # What a script defined must be in a module to be named.
        remedy = f"If you trust it, pass --set {setting}={typed}, or in Python give it to Ranker.load."
        raise InputError(f"This model needs the code {name}, which is never run unasked. {remedy}")
    try:
        return _allowed[allowed] or pkgutil.resolve_name(allowed)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        remedy = "Its module must be installed, beside the config or in the working folder."
        raise InputError(f"{setting}: cannot use {allowed}: {error}. {remedy}") from None
