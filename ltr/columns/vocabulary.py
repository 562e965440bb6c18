"""The values of a column of categories or tags, and their ids."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np

MAX_VALUES = 2_000_000
MISSING_WORDS = ("", "null", "na", "n/a", "nan", "none", "\\n", "#n/a", "<na>", "nat")
_MAX_RESPELT = 10_000  # The most frequent values, whose other spellings an ONNX file lists too.
_TRUTH = {"true": "1", "false": "0"}


class Vocabulary:
    """Value i has id i + 1, and an unseen value 0.

    A value in another spelling (`01234` for `1234`, `TRUE` for `1`, other letter case or Unicode form) has
    the known one's id, unless training had several that it could stand for.
    """

    def __init__(self, values: Sequence[str]) -> None:
        self.values = values

    def extended(self, values: np.ndarray, counts: np.ndarray) -> list[str]:
        """Its own values, then those of the others that have a count, the most frequent first."""
        values, counts = values[counts > 0], counts[counts > 0]
        ranked = [value for _, value in sorted(zip((-counts).tolist(), values.tolist(), strict=True))]
        is_new = self.ids(ranked) == 0 if self.values else np.ones(len(ranked), bool)
        return [*self.values, *(value for value, new in zip(ranked, is_new, strict=True) if new)][:MAX_VALUES]

    def ids(self, texts: Sequence[str]) -> np.ndarray:
        exact = self._exact
        return np.array(
            [exact.get(text) or self._respelt.get(_canonical(text), 0) for text in texts], np.int64
        )

    def onnx_node(self, texts: str, ids: str) -> Any:
        """ONNX cannot normalise text, so it gets the usual spellings as keys of their own."""
        from onnx.helper import make_node

        forms = [form for value in self.values[:_MAX_RESPELT] for form in _spellings(value)]
        table = {"": 0} | dict(zip(forms, self.ids(forms).tolist(), strict=True)) | self._exact
        entries: Any = {"keys_strings": list(table), "values_int64s": list(table.values())}
        return make_node("LabelEncoder", [texts], [ids], domain="ai.onnx.ml", default_int64=0, **entries)

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {value: number for number, value in enumerate(self.values, 1)}

    @cached_property
    def _respelt(self) -> dict[str, int]:
        keys = list(map(_canonical, self.values))
        counts = Counter(keys)
        return {key: number for number, key in enumerate(keys, 1) if counts[key] == 1}


def _canonical(text: str) -> str:
    if text.isascii() and text.isdigit():  # Most ids, of which there may be millions.
        return text.lstrip("0") or "0"
    text = unicodedata.normalize("NFKC", text).casefold()
    if text[-1:].isdigit() and text.strip("+-.0123456789") == "":
        with suppress(InvalidOperation):
            whole, _, fraction = f"{Decimal(text):f}".partition(".")
            return f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
    return "" if text in MISSING_WORDS else _TRUTH.get(text, text)


def _spellings(value: str) -> list[str]:
    key = _canonical(value)
    words = [*MISSING_WORDS, "NaN"] if not key else [value, key, unicodedata.normalize("NFD", value)]
    words += [word for word, number in _TRUTH.items() if number == key]
    words += [f"{key}.0"] if key.removeprefix("-").isdigit() else []
    return list(dict.fromkeys(form for word in words for form in (word, word.upper(), word.title())))
