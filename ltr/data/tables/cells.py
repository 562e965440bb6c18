"""Turn Arrow columns into numbers, times and text, and name the first cell that is none."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.dataset import TEXT, Coded
from ltr.data.streaming import PieceFault
from ltr.errors import some

Column: TypeAlias = pa.Array | pa.ChunkedArray
Decimal = Literal["auto", "point", "comma"]

_MISSING = r"(?i)^(|null|na|n/a|nan|none|\\N|#n/a|<na>|nat)$"
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_LIKE_NUMBER = r"(?i)^([+\x{2212}-]?([.,]?\d[\d.,'\pZ]*(e[+-]?\d+)?|inf|infinity)|true|false)$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = (r"\d{4}[-/.]\d\d?[-/.]\d\d?", rf"(\d\d?[-/. ](\d\d?|{_MONTH})|{_MONTH} \d\d?,?)[-/. ](\d\d|\d{{4}})")
_DATE = rf"(?i)^({'|'.join(_DAYS)})($|[T ])|^\d\d?:\d\d"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(\%s\d{3})+$"
_CATEGORY_SPELLINGS = {r"^(-?\d+)\.0+$": r"\1", "(?i)^true$": "true", "(?i)^false$": "false", _MISSING: ""}


def is_number_type(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def as_text(column: Column) -> Column:
    """Trimmed, and with empty text for a null."""
    return pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")


def is_blank(column: Column) -> np.ndarray:
    blank: np.ndarray = pc.equal(as_text(column), "").to_numpy(zero_copy_only=False)
    return blank


def kind_of(column: Column) -> str:
    """What most of a column's cells are: "numbers", "text", "dates", "nested values" or "empty"."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if is_number_type(kind):
        return "numbers"
    if pa.types.is_temporal(kind):
        return "dates"
    try:
        text = as_text(column)
    except pa.ArrowException:
        return "nested values"
    text = text.filter(~_matches(text, _MISSING))
    if not len(text):
        return "empty"
    if _matches(text, _DATE).mean() > 0.5:
        return "dates"
    return "numbers" if _matches(text, _LIKE_NUMBER).mean() > 0.5 else "text"


def has_decimal_commas(columns: Iterable[Column]) -> bool:
    """Whether any number has a comma that cannot be a thousands separator."""
    texts = (as_text(column) for column in columns if not is_number_type(column.type))
    return any(
        (_matches(text, r"^[+-]?\d*,\d+([eE][+-]?\d+)?$") & ~_matches(text, _THOUSANDS % ",")).any()
        for text in texts
    )


def as_numbers(
    column: Column, name: str, decimal: Decimal, words: Mapping[str, float] | None = None
) -> np.ndarray:
    """NaN where a cell is missing. `words` are numbers too."""
    if pa.types.is_boolean(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if is_number_type(column.type):
        values: np.ndarray = column.to_numpy(zero_copy_only=False)
        return values

    cells = pc.dictionary_encode(_joined(_text_or_fault(column, name)))
    text = pc.replace_substring(pc.utf8_lower(cells.dictionary), "\N{MINUS SIGN}", "-")
    unclear = _matches(text, _THOUSANDS % ".") if decimal == "comma" else np.zeros(len(text), bool)
    if decimal == "comma":
        text = pc.replace_substring(text, ",", ".")
    elif decimal == "point":
        text = pc.replace_substring_regex(text, r",(\d{3})", r"\1")
    is_number = _matches(text, _NUMBER) & ~unclear
    values, known = np.full(len(text), np.nan), is_number | _matches(text, _MISSING)
    values[is_number] = text.filter(is_number).cast(pa.float64()).to_numpy()
    for word, value in ({"true": 1.0, "false": 0.0} | dict(words or {})).items():
        place = pc.equal(pc.utf8_lower(cells.dictionary), word.strip().lower()).to_numpy(zero_copy_only=False)
        values[place], known[place] = value, True

    codes = cells.indices.to_numpy()
    if not known.all():
        row = int(np.argmin(known[codes]))
        cell = cells.dictionary[codes[row] :][:1]
        raise PieceFault(row, _why_no_number(cell, name, words is not None, cells.dictionary.filter(~known)))
    return values[codes]


def _why_no_number(cell: Column, name: str, is_label: bool, unknown: Column) -> str:
    where = f"{some(cell.to_pylist())} in column {name!r}"
    if _matches(cell, _LIKE_NUMBER)[0]:
        return (
            f"{where} has a thousands separator or an unclear decimal mark. "
            "Write numbers without separators, or set data.decimal to point or comma."
        )
    if is_label:
        return (
            f"the label {where} is not a number. Give each word ({some(unknown[:9].to_pylist(), 8)}) "
            "its value, as in --set 'data.grades={bad: 0, good: 1}'."
        )
    return f"{where} is not a number. Mend it, or name the column in data.categorical or data.ignore."


def as_times(column: Column, name: str) -> np.ndarray:
    """Numbers that sort as the times do."""
    if not pa.types.is_temporal(column.type):
        if kind_of(column[:100]) in ("numbers", "empty"):
            return as_numbers(column, name, "auto")
        text = _text_or_fault(column, name)
        zoned = _matches(text, r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?| UTC)$").any()
        try:
            column = pc.replace_substring(text, " UTC", "Z").cast(
                pa.timestamp("ns", "UTC" if zoned else None)
            )
        except pa.ArrowInvalid:
            row = int(np.argmin(_matches(text, r"^\d{4}-\d\d-\d\d")))
            cause = (
                f"{text[row].as_py()!r} in column {name!r} is not a time. Write all like 2024-12-31 23:59:00."
            )
            raise PieceFault(row, cause) from None
    micros = column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False).cast(pa.int64())
    times: np.ndarray = micros.to_numpy(zero_copy_only=False)
    return times


def as_ids(column: Column, name: str) -> pa.Array:
    """Whole numbers stay numbers and text stays untrimmed, since few of the values are distinct."""
    if pa.types.is_floating(column.type):
        numbers = column.to_numpy(zero_copy_only=False)
        if (inexact := np.abs(numbers) >= 2 ** (np.finfo(numbers.dtype).nmant + 1)).any():
            cause = f"column {name!r} holds ids as floats too large to be exact. Save them as text."
            raise PieceFault(int(inexact.argmax()), cause)
        whole = (numbers == numbers.round()) | np.isnan(numbers)
        column = pa.array(numbers, from_pandas=True).cast(pa.int64() if whole.all() else pa.string())
    tests = (pa.types.is_integer, pa.types.is_dictionary, pa.types.is_string, pa.types.is_large_string)
    is_plain = any(test(column.type) for test in tests)
    return _joined(column if is_plain else _text_or_fault(column, name))


def coded(parts: list[pa.Array], tidy: Callable[[Column], Column]) -> Coded:
    """Join dictionary-encoded pieces. Only their distinct values are tidied."""
    distinct = pc.dictionary_encode(tidy(pa.concat_arrays([as_text(part.dictionary) for part in parts])))
    renumbered, codes, start = distinct.indices.to_numpy(), [], 0
    for part in parts:
        codes.append(renumbered[start : start + len(part.dictionary)].take(part.indices.to_numpy()))
        start += len(part.dictionary)
    return Coded(np.concatenate(codes), np.array(distinct.dictionary.to_pylist(), TEXT))


def encoded(column: pa.Array) -> pa.Array:
    """Dictionary-encoded with only the values in use, in order of appearance, a null among them."""
    if not pa.types.is_dictionary(column.type):
        return pc.dictionary_encode(column, null_encoding="encode")
    used = pc.dictionary_encode(column.indices, null_encoding="encode")
    return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary), safe=False)


def tidy_ids(text: Column) -> Column:
    """Drop the apostrophe that keeps an id from running as a spreadsheet formula."""
    return (
        pc.replace_substring_regex(text, r"^'([=+@-])", r"\1")
        if pc.any(pc.starts_with(text, "'")).as_py()
        else text
    )


def tidy_categories(text: Column) -> Column:
    """One spelling for each value, whichever tool saved it. Case counts, since it does in ids."""
    text = tidy_ids(text)
    for pattern, spelling in _CATEGORY_SPELLINGS.items():
        text = pc.replace_substring_regex(text, pattern, spelling)
    return text


def other_spellings(category: str) -> list[str]:
    """The usual texts that `tidy_categories` turns into this one."""
    if category.removeprefix("-").isdigit():
        return [f"{category}.0"]
    words = ["null", "na", "n/a", "nan", "NaN", "none", "<na>"] if not category else [category]
    is_special = category in ("", "true", "false")
    return [form for word in words for form in (word, word.upper(), word.title())] if is_special else []


def _text_or_fault(column: Column, name: str) -> Column:
    try:
        return as_text(column)
    except pa.ArrowException:
        raise PieceFault(
            0, f"column {name!r} holds {column.type}. Give it one number or text a row."
        ) from None


def _joined(column: Column) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _matches(text: Column, pattern: str) -> np.ndarray:
    matches: np.ndarray = pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
    return matches
