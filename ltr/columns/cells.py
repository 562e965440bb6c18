"""Read an Arrow column as numbers, times, vectors or ids, and name the first cell that is none."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.columns.vocabulary import MISSING_WORDS
from ltr.data.table import TEXT, Coded
from ltr.errors import ParseError, some

type Column = pa.Array | pa.ChunkedArray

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
_WORD = r"[\x{2E80}-\x{9FFF}]{1,2}|[\x{E00}-\x{EFF}]{1,4}|[^\s\x{E00}-\x{EFF}\x{2E80}-\x{9FFF}]+"
_PROSE_WORDS, _PROSE_VALUES = 3, 20
_VECTOR = r"(?i)^\[(\s*([+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan)\s*,?)*\s*\]$"
_LIST = r"""(?s)^\[.*\]$|^\{("[^"]*"|[^":{}])*\}$"""  # The second is how PostgreSQL writes an array.
_BRACKETED_WORD = r"""^\[[^'"\[\]]*\]."""  # As in the title `[New] desk [2024]`.
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d)[-/.](\d\d)"
_ZONE = r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$"
_MIN_INTEGER_VECTOR = 16
CellType = Literal["numbers", "dates", "text", "free text", "lists", "vectors", "nested values", "empty"]


@dataclass
class Cells:
    """Some rows of the column `name`. A bad cell raises a `ParseError` with its row among them."""

    name: str
    column: Column
    decimal: Literal["auto", "point", "comma"] = "auto"
    width: int | None = None  # The length that its vectors must have.

    @cached_property
    def type(self) -> CellType:
        """What most of the cells are."""
        stored = self.column.type.value_type if pa.types.is_dictionary(self.column.type) else self.column.type
        if self.column.null_count == len(self.column):
            return "empty"
        if _is_number_type(stored) or _is_span_type(stored):
            return "numbers"
        if pa.types.is_temporal(stored):
            return "dates"
        if self.lists is not None:
            return self._list_type()
        try:
            filled = self._filled
        except ParseError:
            return "nested values"
        if not len(filled):
            return "empty"
        if (matches(filled, _LIST) & ~matches(filled, _BRACKETED_WORD)).mean() > 0.9:
            return self._list_type()
        if matches(filled, _DATE).mean() > 0.5:
            return "dates"
        if matches(filled, _LIKE_NUMBER).mean() > 0.5:
            return "text" if self.are_codes() else "numbers"
        distinct = filled.unique()
        words = pc.mean(pc.count_substring_regex(distinct, _WORD)).as_py()
        is_prose = words >= (_PROSE_WORDS if len(distinct) > _PROSE_VALUES else 2 * _PROSE_WORDS)
        return "free text" if is_prose or self.has_prose_name else "text"

    @property
    def has_prose_name(self) -> bool:
        return bool(re.search(_FREE_TEXT_NAME, self.name.strip()))

    def _list_type(self) -> CellType:
        """Lists of numbers are vectors, unless they are whole numbers that could be ids."""
        if self.lists is not None and pa.types.is_nested(self.lists.type.value_type):
            return "nested values"
        try:
            lengths, values = self._list_numbers()
        except ParseError:  # A few bad cells among vectors are errors.
            is_vectors = self.lists is None and matches(self.text, r"^\[\s*-?\d*\.\d+[\s,e]").mean() > 0.5
            return "vectors" if is_vectors else "lists"
        lengths, has_fractions = lengths[lengths > 0], (values % 1 > 0).any()
        is_long = len(lengths) and lengths.min() == lengths.max() >= _MIN_INTEGER_VECTOR and values.min() <= 0
        return "vectors" if has_fractions or is_long else "lists"

    @cached_property
    def lists(self) -> pa.Array | None:
        """The column, if Arrow holds it as lists."""
        stored = self.column.type
        return (
            _combined(self.column) if pa.types.is_nested(stored) and hasattr(stored, "value_type") else None
        )

    @cached_property
    def text(self) -> pa.Array:
        try:
            return _combined(as_text(self.column))
        except pa.ArrowException:
            cause = f"column {self.name!r} holds {self.column.type}. Give it one number or text a row."
            raise ParseError(0, cause) from None

    @cached_property
    def _filled(self) -> pa.Array:
        """The text of the cells that are not missing."""
        return self.text.filter(~matches(self.text, _MISSING))

    def are_codes(self) -> bool:
        """Whether the cells are codes like postcodes: digits of one width, but for some with letters."""
        filled = self._filled
        is_digits = matches(filled, r"^\d+$")
        if is_digits.all() or not is_digits.any():
            return False
        others, widths = filled.filter(~is_digits), _numpy(pc.utf8_length(filled.filter(is_digits)))
        is_code = matches(others, _CODE) & ~matches(others, _LIKE_NUMBER)
        # A spreadsheet may have dropped a leading zero.
        return bool(is_code.all() and widths.min() >= max(widths.max() - 1, 4))

    def has_decimal_commas(self) -> bool:
        """Whether any number has a comma that cannot be a thousands separator."""
        if _is_number_type(self.column.type) or pa.types.is_nested(self.column.type):
            return False
        has_comma = matches(self.text, r"^[+-]?\d*,\d+([eE][+-]?\d+)?$")
        return bool((has_comma & ~matches(self.text, _THOUSANDS % ",")).any())

    def numbers(self, grades: Mapping[str, float] | None = None) -> np.ndarray:
        """NaN where a cell is missing. For a column of labels, `grades` gives each word's value."""
        if _is_number_type(stored := self.column.type):
            is_native = pa.types.is_integer(stored) or pa.types.is_floating(stored)
            return _numpy(self.column if is_native else self.column.cast(pa.float64()))
        if _is_span_type(stored):
            ticks = self.column.cast(pa.int32() if stored.bit_width == 32 else pa.int64())
            return _numpy(ticks) / 1000.0 ** ["s", "ms", "us", "ns"].index(stored.unit)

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

    def vectors(self) -> np.ndarray:
        """float32 `[rows, width]`, with NaN for a missing one."""
        (lengths, values), width = self._list_numbers(), self.width or self.vector_length()
        if (ragged := (lengths > 0) & (lengths != width)).any():
            cause = (
                f"the vector in column {self.name!r} has {lengths[ragged][0]:,} numbers, and not {width:,}"
            )
            raise ParseError(int(ragged.argmax()), f"{cause}. Give all one length, or leave the cell empty.")
        vectors = np.full((len(lengths), width), np.nan, np.float32)
        vectors[lengths > 0] = values.reshape(-1, width)
        return np.where(np.isinf(vectors), np.nan, vectors)

    def vector_length(self) -> int:
        """The most common."""
        return int(np.bincount(self._list_numbers()[0], minlength=2)[1:].argmax()) + 1

    def _list_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """Each list's length, and all their numbers."""
        if (lists := self.lists) is None:
            text = pc.if_else(matches(self.text, _MISSING), "[]", without_numpy_types(self.text))
            text = pc.replace_substring_regex(text, "null|None", "nan")
            if not (valid := matches(text, _VECTOR)).all():
                cell = f"{some([text[int(valid.argmin())].as_py()])} in column {self.name!r}"
                raise ParseError(int(valid.argmin()), f"{cell} is no vector. Write it like [0.5, 1.2].")
            text = pc.utf8_trim_whitespace(pc.replace_substring(pc.utf8_trim(text, "[]"), ",", " "))
            lists = pc.utf8_split_whitespace(pc.if_else(pc.equal(text, ""), None, text))
        elif not (_is_number_type(lists.type.value_type) or pa.types.is_null(lists.type.value_type)):
            raise ParseError(0, f"column {self.name!r} holds {lists.type}. Give it lists of numbers.")
        try:
            values = _numpy(lists.flatten().cast(pa.float32(), safe=False))
        except pa.ArrowInvalid as error:
            raise ParseError(
                0, f"column {self.name!r} holds no vectors ({error}). Separate the numbers."
            ) from None
        return _numpy(pc.list_value_length(lists).fill_null(0)), values

    def large_numbers(self) -> np.ndarray:
        """The column's numbers, if all are past the whole numbers that float32 holds exactly."""
        with suppress(ParseError):
            values = self.numbers().astype(np.float64)
            if (np.abs(values := values[~np.isnan(values)]) > 2**24).all():
                return values
        return np.empty(0)

    def holds_times(self) -> bool:
        """Whether its dates are in a form that has one meaning."""
        if pa.types.is_temporal(self.column.type):
            return True
        return bool(matches(self._filled, _YEAR_FIRST).mean() > 0.9)

    @cached_property
    def are_epoch_times(self) -> bool:
        if _is_number_type(self.column.type) or pa.types.is_temporal(self.column.type):
            return _is_number_type(self.column.type) or _is_span_type(self.column.type)
        return Cells(self.name, self._filled[:100]).type in ("numbers", "empty")

    def times(self) -> np.ndarray:
        """Microseconds since 1970, with NaN for missing. A column of plain numbers stays as it is."""
        if self.are_epoch_times:
            return self.numbers()
        column = self.column if pa.types.is_temporal(self.column.type) else self._timestamps()
        micros = column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
        return _numpy(micros.cast(pa.int64()))

    def _timestamps(self) -> pa.Array:
        text = pc.if_else(matches(self.text, f"{_MISSING}|^0000-00-00"), None, self.text)
        for pattern, iso in ((_YEAR_FIRST, r"\1-\2-\3"), (" UTC$", "Z"), (r"(\.\d{6})\d+", r"\1")):
            text = pc.replace_substring_regex(text, pattern, iso)
        is_zoned = matches(text.fill_null(""), _ZONE)

        def parsed(end: int) -> pa.Array:
            zoned = pc.if_else(is_zoned[:end], text[:end], None).cast(pa.timestamp("us", "UTC"))
            plain = pc.if_else(is_zoned[:end], None, text[:end]).cast(pa.timestamp("us"))
            return pc.coalesce(zoned.cast(plain.type), plain)

        def fails(row: int) -> bool:
            with suppress(pa.ArrowInvalid):
                return parsed(row + 1) is None
            return True

        try:
            return parsed(len(text))
        except pa.ArrowInvalid:
            row = bisect_left(range(len(text)), True, key=fails)
            cause = f"{some([self.text[row].as_py()])} in column {self.name!r} is not a time"
            remedy = "Write it like 2024-12-31 23:59:00, or name the column in data.ignore."
            raise ParseError(row, f"{cause}. {remedy}") from None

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
    return _numpy(column.is_null() if pa.types.is_nested(column.type) else pc.equal(as_text(column), ""))


def unescape_ids(text: Column) -> Column:
    """Drop the apostrophe that keeps an id from running as a spreadsheet formula."""
    is_escaped = pc.any(pc.starts_with(text, "'")).as_py()
    return pc.replace_substring_regex(text, r"^'([=+@-])", r"\1") if is_escaped else text


def without_numpy_types(text: Column) -> Column:
    """NumPy 2 prints the items of a list as `np.int64(3)`."""
    return pc.replace_substring_regex(text, r"""np\.\w+\(('[^']*'|"[^"]*"|[^)]*)\)""", r"\1")


def matches(text: Column, pattern: str) -> np.ndarray:
    return _numpy(pc.match_substring_regex(text, pattern))


def _is_number_type(stored: pa.DataType) -> bool:
    types = pa.types
    return bool(
        types.is_floating(stored)
        or types.is_integer(stored)
        or types.is_boolean(stored)
        or types.is_decimal(stored)
    )


def _is_span_type(stored: pa.DataType) -> bool:
    """A duration or a time of day, which is read as seconds."""
    return bool(pa.types.is_duration(stored) or pa.types.is_time(stored))


def _combined(column: Column) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _numpy(column: Column) -> np.ndarray:
    return np.asarray(column.to_numpy(zero_copy_only=False))
