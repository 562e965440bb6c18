"""Read an Arrow column as numbers, times or ids, and name the first cell that is none."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.table import TEXT, Coded
from ltr.errors import ParseError, some

Column: TypeAlias = pa.Array | pa.ChunkedArray

MISSING_WORDS = ("", "null", "na", "n/a", "nan", "none", "\\n", "#n/a", "<na>", "nat")
_MISSING = f"(?i)^({'|'.join(map(re.escape, MISSING_WORDS))})$"
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_LIKE_NUMBER = r"(?i)^([+\x{2212}-]?([.,]?\d[\d.,'\pZ]*(e[+-]?\d+)?|inf|infinity)|true|false)$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = (r"\d{4}[-/.]\d\d?[-/.]\d\d?", rf"(\d\d?[-/. ](\d\d?|{_MONTH})|{_MONTH} \d\d?,?)[-/. ](\d\d|\d{{4}})")
_DATE = rf"(?i)^({'|'.join(_DAYS)})($|[T ])|^\d\d?:\d\d"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(\%s\d{3})+$"
# A digit after a letter or a hyphen tells a code from a word, and from a number with a unit.
_CODE = r"(?i)^([a-z\d ]*[a-z] ?|\d+-)\d[a-z\d -]*$"
_FREE_TEXT_NAME = r"(?i)((^|[\W_])(title|text|description|body|snippet|url)|^query|^search.?term)$"
_FREE_TEXT_LENGTH = 40


@dataclass
class Cells:
    """Some rows of the column `name`. A bad cell raises a `ParseError` with its row among them."""

    name: str
    column: Column
    decimal: Literal["auto", "point", "comma"] = "auto"

    @cached_property
    def type(self) -> Literal["numbers", "dates", "text", "free text", "nested values", "empty"]:
        """What most of the cells are."""
        stored = self.column.type.value_type if pa.types.is_dictionary(self.column.type) else self.column.type
        if self.column.null_count == len(self.column):
            return "empty"
        if _is_number_type(stored):
            return "numbers"
        if pa.types.is_temporal(stored):
            return "dates"
        try:
            text = self.text
        except ParseError:
            return "nested values"
        if not len(filled := text.filter(~matches(text, _MISSING))):
            return "empty"
        if matches(filled, _DATE).mean() > 0.5:
            return "dates"
        if matches(filled, _LIKE_NUMBER).mean() > 0.5:
            return "text" if self.are_codes() else "numbers"
        is_long = pc.mean(pc.utf8_length(text)).as_py() > _FREE_TEXT_LENGTH
        return "free text" if is_long or re.search(_FREE_TEXT_NAME, self.name.strip()) else "text"

    @cached_property
    def text(self) -> pa.Array:
        try:
            return _combined(as_text(self.column))
        except pa.ArrowException:
            cause = f"column {self.name!r} holds {self.column.type}. Give it one number or text a row."
            raise ParseError(0, cause) from None

    def are_codes(self) -> bool:
        """Whether the cells are codes like postcodes: digits of one width, but for some with letters."""
        filled = self.text.filter(~matches(self.text, _MISSING))
        is_digits = matches(filled, r"^\d+$")
        if is_digits.all() or not is_digits.any():
            return False
        others, widths = filled.filter(~is_digits), _numpy(pc.utf8_length(filled.filter(is_digits)))
        is_code = matches(others, _CODE) & ~matches(others, _LIKE_NUMBER)
        # A spreadsheet may have dropped a leading zero.
        return bool(is_code.all() and widths.min() >= max(widths.max() - 1, 4))

    def has_decimal_commas(self) -> bool:
        """Whether any number has a comma that cannot be a thousands separator."""
        if _is_number_type(self.column.type):
            return False
        has_comma = matches(self.text, r"^[+-]?\d*,\d+([eE][+-]?\d+)?$")
        return bool((has_comma & ~matches(self.text, _THOUSANDS % ",")).any())

    def numbers(self, grades: Mapping[str, float] | None = None) -> np.ndarray:
        """NaN where a cell is missing. For a column of labels, `grades` gives each word's value."""
        if _is_number_type(stored := self.column.type):
            is_native = pa.types.is_integer(stored) or pa.types.is_floating(stored)
            return _numpy(self.column if is_native else self.column.cast(pa.float64()))

        cells = pc.dictionary_encode(self.text)
        words = pc.utf8_lower(cells.dictionary)
        text, is_clear = pc.replace_substring(words, "\N{MINUS SIGN}", "-"), True
        if self.decimal == "comma":
            text, is_clear = pc.replace_substring(text, ",", "."), ~matches(text, _THOUSANDS % ".")  # type: ignore[assignment]
        elif self.decimal == "point":
            text = pc.replace_substring_regex(text, r",(\d{3})", r"\1")
        is_number = matches(text, _NUMBER) & is_clear
        values, known = np.full(len(text), np.nan), is_number | matches(text, _MISSING)
        values[is_number] = text.filter(is_number).cast(pa.float64()).to_numpy()
        for word, value in {"true": 1.0, "false": 0.0, **(grades or {})}.items():
            is_word = _numpy(pc.equal(words, word.strip().lower()))
            values[is_word], known[is_word] = value, True

        codes = cells.indices.to_numpy()
        if known.all():
            return values[codes]
        row = int(np.argmin(known[codes]))
        where = f"{some([self.text[row].as_py()])} in column {self.name!r}"
        if matches(self.text[row : row + 1], _LIKE_NUMBER)[0]:
            cause = f"{where} has a thousands separator or an unclear decimal mark."
            remedy = "Write numbers without separators, or set data.decimal to point or comma."
        elif grades is not None:
            unknown = some(cells.dictionary.filter(~known)[:9].to_pylist(), 8)
            cause = f"the label {where} is not a number."
            remedy = f"Give each word ({unknown}) its value, as in --set 'data.grades={{bad: 0, good: 1}}'."
        else:
            cause = f"{where} is not a number."
            remedy = "Fix it, or name the column in data.categorical or data.ignore."
        raise ParseError(row, f"{cause} {remedy}")

    def times(self) -> np.ndarray:
        """Microseconds since 1970, with NaN for missing. A column of plain numbers stays as it is."""
        column = self.column
        if not pa.types.is_temporal(column.type):
            if Cells(self.name, column[:100]).type in ("numbers", "empty"):
                return self.numbers()
            zoned = matches(self.text, r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?| UTC)$").any()
            iso = pc.replace_substring(self.text, " UTC", "Z")
            text = pc.if_else(matches(self.text, _MISSING), None, iso)
            try:
                column = text.cast(pa.timestamp("ns", "UTC" if zoned else None))
            except pa.ArrowInvalid:
                row = int(np.argmin(matches(self.text, r"^\d{4}-\d\d-\d\d")))
                where = f"{self.text[row].as_py()!r} in column {self.name!r}"
                raise ParseError(row, f"{where} is not a time. Write all like 2024-12-31 23:59:00.") from None
        micros = column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
        return _numpy(micros.cast(pa.int64()))

    def ids(self) -> pa.Array:
        """Whole numbers stay numbers and text stays untrimmed, since few of the values are distinct."""
        if pa.types.is_floating(self.column.type):
            numbers = _numpy(self.column)
            if (inexact := np.abs(numbers) >= 2 ** (np.finfo(numbers.dtype).nmant + 1)).any():
                cause = f"column {self.name!r} holds ids as floats too large to be exact. Save them as text."
                raise ParseError(int(inexact.argmax()), cause)
            whole = (numbers == numbers.round()) | np.isnan(numbers)
            return pa.array(numbers, from_pandas=True).cast(pa.int64() if whole.all() else pa.string())
        tests = (pa.types.is_integer, pa.types.is_dictionary, pa.types.is_string, pa.types.is_large_string)
        return _combined(self.column) if any(test(self.column.type) for test in tests) else self.text

    def encoded(self) -> pa.Array:
        """The ids, dictionary-encoded with only the values in use, in order of appearance."""
        ids = self.ids()
        if not pa.types.is_dictionary(ids.type):
            return pc.dictionary_encode(ids, null_encoding="encode")
        used = pc.dictionary_encode(ids.indices, null_encoding="encode")
        return pa.DictionaryArray.from_arrays(used.indices, ids.dictionary.take(used.dictionary), safe=False)


def concatenate(parts: list[pa.Array], normalize: Callable[[pa.Array], pa.Array]) -> Coded:
    """Join dictionary-encoded pieces of a column. Only their distinct values are normalised."""
    distinct = pc.dictionary_encode(normalize(pa.concat_arrays([as_text(part.dictionary) for part in parts])))
    renumbered, codes, start = distinct.indices.to_numpy(), [], 0
    for part in parts:
        codes.append(renumbered[start : start + len(part.dictionary)].take(part.indices.to_numpy()))
        start += len(part.dictionary)
    return Coded(np.concatenate(codes), np.array(distinct.dictionary.to_pylist(), TEXT))


def as_text(column: Column) -> Column:
    """Trimmed, and with empty text for a null."""
    return pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")


def is_blank(column: Column) -> np.ndarray:
    return _numpy(pc.equal(as_text(column), ""))


def unescape_ids(text: Column) -> Column:
    """Drop the apostrophe that keeps an id from running as a spreadsheet formula."""
    is_escaped = pc.any(pc.starts_with(text, "'")).as_py()
    return pc.replace_substring_regex(text, r"^'([=+@-])", r"\1") if is_escaped else text


def matches(text: Column, pattern: str) -> np.ndarray:
    return _numpy(pc.match_substring_regex(text, pattern))


def _is_number_type(stored: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(stored) for test in tests)


def _combined(column: Column) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _numpy(column: Column) -> np.ndarray:
    return np.asarray(column.to_numpy(zero_copy_only=False))
