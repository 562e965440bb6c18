"""The ways a command fails, and helpers that word their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice


class InputError(ValueError):
    """Bad data, config or options. The message gives the place, cause and remedy."""


class RunError(RuntimeError):
    """A run that started from good input and could not finish."""


class ParseError(Exception):
    """Bad input at `row`, counted from 0 within a piece of a file. The reader adds the file and the line."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists them when none is near."""
    choices = list(choices)
    nearest = get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {some(choices, 20)}."


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted so that users' text cannot steer the terminal."""
    first = [repr(str(name)[:60]) for name in islice(names, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports that an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"In ltr's folder, run: pip install '.[{extra}]'"
        raise InputError(f"This needs {error.name}, which is not installed. {remedy}") from None
