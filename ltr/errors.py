"""The ways a command fails, and helpers that word their messages."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple


class InputError(ValueError):
    """Bad data, config or options. The message gives the place, cause and remedy."""


class RunError(RuntimeError):
    """A run that started from good input and could not finish."""


class ParseError(Exception):
    """Bad input at `row`, counted from 0 within a piece of a file. The reader adds the file and the line."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


class Question(NamedTuple):
    """Something that the data does not settle."""

    cause: str
    answers: Mapping[str, str]  # Each `--set` to paste, and when it is the right one.
    role: str | None = None  # The role whose column is in doubt, if that is the question.


def ask(place: object, questions: Sequence[Question]) -> None:
    """Stop with all the questions in one message, if there are any."""
    lines = [f"{place}: {len(questions)} things need an answer."] if len(questions) > 1 else []
    for cause, answers, _ in questions:
        choices = " or ".join(f"{answer} ({when})" if when else answer for answer, when in answers.items())
        lines.append(f"{'-' if len(questions) > 1 else f'{place}:'} {cause}. Pass {choices}")
    if lines:
        raise InputError("\n".join(lines))


def setting(key: str, value: str | list[str]) -> str:
    """The option that gives `data.KEY` a value, quoted for YAML and for the shell."""
    names = [value] if isinstance(value, str) else value
    text = ",".join(name if re.fullmatch(r"\w[\w.-]*", name) else json.dumps(name) for name in names)
    return "--set " + shlex.quote(f"data.{key}={text if isinstance(value, str) else f'[{text}]'}")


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
