"""The compiled inner loop that turns LETOR text into arrays.

The text must end with a line end. Every scan stops at one, so nothing reads out of bounds.
Positions are unsigned, which spares numba a check for negative indices on every byte.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import int64, uint64

from ltr.compiled import compiled, inlined

# How a parse ended.
DONE, TOO_NARROW, BAD_LABEL, BAD_QUERY, BAD_PAIR, REPEATED_INDEX, FOREIGN_INDEX, BAD_KEEP = range(8)
# How a number was read. Python's `float` settles the rare DOUBTFUL one.
EXACT, DOUBTFUL, INVALID = range(3)

# What the parser notes of each row. Spans are positions in the text.
ROW = np.dtype(
    [
        ("label", "f4"),
        ("keep", "f4"),
        ("line", "i4"),
        ("not_finite", "i4"),
        ("doubtful", "?"),
        ("new_query", "?"),
        ("query", "u4", 2),
        ("pairs", "u4", 2),
        ("doc", "u4", 2),
    ],
    align=True,
)

KEEP_KEY = b"ltr_keep="

TAB, LF, CR, SPACE, HASH, PLUS, MINUS, DOT, ZERO, COLON, EQUALS, LOWER_E, UNDERSCORE = b"\t\n\r #+-.0:=e_"
ONE = uint64(1)
_LOWER_CASE = 32
_QID, _KEEP = (np.frombuffer(word, np.uint8) for word in (b"qid:", KEEP_KEY))
_DOC_KEYS = tuple(uint64(int.from_bytes(word[-8:])) for word in (b"docid", b"docno", b"documentid"))
_VAGUE_DOC_KEYS = tuple(uint64(int.from_bytes(word)) for word in (b"doc", b"id"))
_MISSING = np.array([int.from_bytes(word) for word in (b"nan", b"null", b"na", b"none")], np.uint64)
_INFINITE = np.array([int.from_bytes(word) for word in (b"inf", b"infinity")], np.uint64)
_EACH_BYTE = uint64(0x0101_0101_0101_0101)
_TENS = 10 ** np.arange(9, dtype=np.uint64)
_POWERS = np.array([float(f"1e{power}") for power in range(81)])


@inlined
def _is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB)


@inlined
def _ends_line(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@inlined
def _ends_token(byte: int) -> bool:
    return _is_blank(byte) | _ends_line(byte) | (byte == HASH)


@inlined
def _digit(byte: int) -> uint64:
    """Above 9 for any byte that is no digit."""
    return uint64(byte) - uint64(ZERO)


@inlined
def _skip_blanks(text: np.ndarray, at: uint64) -> uint64:
    while _is_blank(text[at]):
        at += ONE
    return at


@inlined
def _skip_word(text: np.ndarray, at: uint64) -> uint64:
    while not (_is_blank(text[at]) or _ends_line(text[at])):
        at += ONE
    return at


@inlined
def _starts_with(text: np.ndarray, at: uint64, word: np.ndarray) -> bool:
    matched = 0
    while matched < len(word) and text[at + uint64(matched)] == word[matched]:
        matched += 1
    return matched == len(word)


@compiled
def _named_number(text: np.ndarray, at: uint64) -> tuple[float, uint64, int]:
    start, word = at, uint64(0)
    while not _ends_token(text[at]):
        word = (word << uint64(8)) | uint64(text[at] | _LOWER_CASE)
        at += ONE
    if at - start <= 8:
        for name in _MISSING:
            if word == name:
                return np.nan, at, EXACT
        for name in _INFINITE:
            if word == name:
                return np.inf, at, EXACT
    return 0.0, at, INVALID


@compiled
def _number(text: np.ndarray, at: uint64) -> tuple[float, uint64, int]:
    sign = -1.0 if text[at] == MINUS else 1.0
    if text[at] == MINUS or text[at] == PLUS:
        at += ONE
    if _digit(text[at]) > 9 and text[at] != DOT:
        value, at, state = _named_number(text, at)
        return sign * value, at, state

    mantissa = power = digits = 0
    fraction = False
    while _digit(text[at]) <= 9 or (text[at] == DOT and not fraction):
        if text[at] == DOT:
            fraction = True
        else:
            digits += 1
            power -= fraction
            if mantissa < 10**17:
                mantissa = mantissa * 10 + (text[at] - ZERO)
            else:
                power += 1
        at += ONE
    if text[at] | _LOWER_CASE == LOWER_E:
        at += ONE
        direction = -1 if text[at] == MINUS else 1
        if text[at] == MINUS or text[at] == PLUS:
            at += ONE
        if _digit(text[at]) > 9:
            return 0.0, at, INVALID
        exponent = 0
        while _digit(text[at]) <= 9:
            exponent = min(exponent * 10 + (text[at] - ZERO), 10**9)
            at += ONE
        power += direction * exponent
    if digits == 0 or not _ends_token(text[at]):
        return 0.0, at, INVALID

    scale = _POWERS[min(abs(power), len(_POWERS) - 1)]  # Past the table, float32 has only 0 or infinity.
    value = sign * (mantissa * scale if power > 0 else mantissa / scale)
    one_rounding = mantissa < 2**53 and abs(power) <= 22
    sure = one_rounding or np.float32(value * (1 - 1e-15)) == np.float32(value * (1 + 1e-15))
    return value, at, EXACT if sure else DOUBTFUL


@inlined
def _digits(text: np.ndarray, at: uint64, value: uint64) -> tuple[uint64, uint64]:
    """Append a run of digits to `value`. It wraps round after 19, so callers check the length."""
    while _digit(text[at]) <= 9:
        value = value * uint64(10) + _digit(text[at])
        at += ONE
    return value, at


@inlined
def _fraction(text: np.ndarray, at: uint64, value: uint64) -> tuple[uint64, uint64]:
    """As `_digits`, but the first eight bytes are read as one word, with no branch on how many are digits."""
    if at + uint64(8) < uint64(len(text)) and _digit(text[at]) <= 9:
        word = uint64(0)
        for byte in range(8):
            word |= uint64(text[at + uint64(byte)]) << uint64(8 * byte)
        word ^= _EACH_BYTE * uint64(ZERO)
        above_nine = (word | (word + _EACH_BYTE * uint64(128 - 10))) & (_EACH_BYTE * uint64(128))
        count = uint64(trailing_zeros(above_nine)) >> uint64(3)  # type: ignore[call-arg]
        word <<= uint64(64) - count * uint64(8)
        # Neighbours merge into numbers of two digits, then four, then eight.
        word = (word * uint64(10 << 8 | 1) >> uint64(8)) & uint64(0x00FF_00FF_00FF_00FF)
        word = (word * uint64(100 << 16 | 1) >> uint64(16)) & uint64(0x0000_FFFF_0000_FFFF)
        word = word * uint64(10_000 << 32 | 1) >> uint64(32)
        value, at = value * _TENS[count] + word, at + count
    return _digits(text, at, value)


@compiled
def _plain_pairs(
    text: np.ndarray, at: uint64, first: uint64, values: np.ndarray, used: np.ndarray, line: int
) -> uint64:
    """The fast lane, for nearly all pairs: store short plain decimals, and stop before anything else.

    Up to 15 digits and their power of ten are exact in a double, so one division rounds correctly.
    """
    while text[at] == SPACE:
        index, colon = _digits(text, at + ONE, uint64(0))
        if text[colon] != COLON or not uint64(2) <= colon - at <= uint64(9):
            break
        if index < first or index >= uint64(len(values)) or used[index] == line:
            break
        start = colon + ONE
        if _digit(text[start]) <= 9 and text[start + ONE] == SPACE:
            value, end = float(int64(_digit(text[start]))), start + ONE
        else:
            negative = text[start] == MINUS
            if negative:
                start += ONE
            mantissa, point = _digits(text, start, uint64(0))
            value, end = float(int64(mantissa)), point
            if text[point] == DOT:
                mantissa, end = _fraction(text, point + ONE, mantissa)
                value = int64(mantissa) / _POWERS[(end - point - ONE) & uint64(15)]
            if point == start or end - start > uint64(15) or not _ends_token(text[end]):
                break
            value = -value if negative else value
        used[index], values[index], at = line, value, end
    return at


@compiled
def _pairs(
    text: np.ndarray, at: uint64, first: int, last: int, values: np.ndarray, used: np.ndarray, row: np.void
) -> tuple[int, uint64, int64]:
    """Store one line's pairs. Returns the status, the position reached and the last index met."""
    line, index, allowed = row["line"] + 1, int64(0), values[: last + 1]
    while True:
        at = _skip_blanks(text, _plain_pairs(text, at, uint64(first), allowed, used, line))
        digits, colon = _digits(text, at, uint64(0))
        if colon == at or text[colon] != COLON:
            return DONE if _ends_token(text[at]) else BAD_PAIR, at, index
        value, end, state = _number(text, colon + ONE)
        if state == INVALID:
            return BAD_PAIR, at, index
        if state == DOUBTFUL:
            row["doubtful"] = True
        index = int64(digits)
        if index < first or index > last or colon - at > 18:
            if value != 0:
                return FOREIGN_INDEX, at, index
        elif index >= len(values):
            return TOO_NARROW, at, index
        elif used[digits] == line:
            return REPEATED_INDEX, at, index
        else:
            used[digits], values[digits] = line, value
            row["not_finite"] += not np.isfinite(values[digits])
        at = end


@inlined
def _key(text: np.ndarray, at: uint64) -> tuple[uint64, uint64]:
    """The last eight letters of a word in lower case, and where any `=` or `:` after it stands."""
    key = uint64(0)
    while not (_ends_token(text[at]) or text[at] == EQUALS or text[at] == COLON):
        if text[at] != UNDERSCORE:
            key = (key << uint64(8)) | uint64(text[at] | _LOWER_CASE)
        at += ONE
    return key, _skip_blanks(text, at)


@compiled
def _doc_id(text: np.ndarray, at: uint64) -> tuple[uint64, uint64]:
    """Where the id stands in a comment: after a key such as `docid =`, or else its first word."""
    start = at = _skip_blanks(text, at)
    while not _ends_line(text[at]):
        key, mark = _key(text, at)
        is_named = key in _DOC_KEYS or (key in _VAGUE_DOC_KEYS and at == start and text[mark] == EQUALS)
        if is_named and (text[mark] == EQUALS or text[mark] == COLON):
            start = _skip_blanks(text, mark + ONE)
            break
        at = _skip_blanks(text, _skip_word(text, at))
    return start, start if _starts_with(text, start, _KEEP) else _skip_word(text, start)


@inlined
def _same_text(text: np.ndarray, span: np.ndarray, other: np.ndarray) -> bool:
    length = span[1] - span[0]
    return length == other[1] - other[0] and _starts_with(text, uint64(span[0]), text[other[0] : other[1]])


@compiled
def join_spans(text: np.ndarray, spans: np.ndarray, joined: np.ndarray) -> None:
    """Copy each span into `joined`, followed by a newline."""
    size = 0
    for span in spans:
        for at in range(span[0], span[1]):
            joined[size] = text[at]
            size += 1
        joined[size] = LF
        size += 1


@compiled
def most_rows(text: np.ndarray) -> int:
    """The number of lines that are not empty."""
    count, following = np.int32(0), text[1:]
    for at in range(len(following)):
        count = np.int32(count + (_ends_line(following[at]) > _ends_line(text[at])))
    return int(count)


@compiled
def parse_rows(
    text: np.ndarray, first: int, last: int, features: np.ndarray, rows: np.ndarray, used: np.ndarray
) -> tuple[int, uint64, int, int, int64]:
    """Fill the zeroed arrays, a row for each line of data. Column i of `features` is index i.

    Only zeros may stand outside indices `first` to `last`. `used` ends above 0 for each index met.
    Returns the status, the position reached, the rows and lines done, and the last index met.
    """
    done, line, index, at = 0, 0, int64(0), uint64(0)
    size = uint64(len(text))
    while at < size:
        at = _skip_blanks(text, at)
        if not _ends_token(text[at]):
            row = rows[done]
            row["line"], row["keep"] = line, 1
            row["label"], end, state = _number(text, at)
            if state == INVALID or not np.isfinite(row["label"]):
                return BAD_LABEL, at, done, line, index

            at = _skip_blanks(text, end)
            if _starts_with(text, at, _QID):
                start = end = at + uint64(len(_QID))
                while not _ends_token(text[end]):
                    end += ONE
                if end == start:
                    return BAD_QUERY, at, done, line, index
                row["query"][0], row["query"][1] = start, end
            row["new_query"] = done == 0 or not _same_text(text, row["query"], rows[done - 1]["query"])

            status, at, index = _pairs(text, end, first, last, features[done], used, row)
            if status != DONE:
                return status, at, done, line, index
            row["pairs"][0], row["pairs"][1] = end, at

            if text[at] == HASH:
                row["doc"][0], row["doc"][1] = _doc_id(text, at + ONE)
            while not _ends_line(text[at]):
                if _starts_with(text, at, _KEEP):
                    row["keep"], end, state = _number(text, at + uint64(len(_KEEP)))
                    if state == INVALID or not 0 < row["keep"] <= 1:
                        return BAD_KEEP, at, done, line, index
                at += ONE
            done += 1

        while not _ends_line(text[at]):
            at += ONE
        at += uint64(2) if text[at] == CR and at + ONE < size and text[at + ONE] == LF else ONE
        line += 1
    return DONE, at, done, line, index
