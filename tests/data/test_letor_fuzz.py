"""The compiled parser against a slow, plain one."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from ltr import InputError
from ltr.io import streaming
from tests.examples import ROOT, read, write

NUMBER = re.compile(rb"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|(?P<missing>nan|null|na|none))", re.I)


def plain_number(token):
    if not (match := NUMBER.fullmatch(token)):
        raise ValueError(token)
    with np.errstate(over="ignore"):
        return np.float32(np.nan if match["missing"] else float(token))


def plain_parse(text):
    """Rows of (label, query, {index: value}). Raises ValueError where the text is no LETOR."""
    rows = []
    for line in re.split(rb"[\r\n]", text):
        if not (tokens := re.findall(rb"[^ \t]+", line.partition(b"#")[0])):
            continue
        label, query, *pairs = tokens
        values = {}
        for index, number in (pair.split(b":") for pair in pairs):
            value = plain_number(number)
            if not index.isdigit() or int(index) in values or (int(index) > 10_000 and value != 0):
                raise ValueError(line)
            if int(index) <= 10_000:
                values[int(index)] = value
        if not (np.isfinite(plain_number(label)) and query.startswith(b"qid:") and query[4:]):
            raise ValueError(line)
        rows.append((plain_number(label), query[4:].decode(errors="backslashreplace"), values))
    if not rows:
        raise ValueError(text)
    return rows


def random_number(random):
    value = random.normal() * 10.0 ** random.integers(-8, 9)
    low = np.float32(value)
    halfway = (float(low) + float(np.nextafter(low, np.float32(np.inf)))) / 2
    forms = [f"{value:.6f}", f"{value:.0f}", str(value), f"{value:E}", f"{halfway:.25e}", f"{halfway:.17g}"]
    return random.choice([*forms, f"{value:+.1f}e{random.integers(-60, 60)}", "0", "1", "NULL", "-inf"])


def random_text(random, lines):
    def line():
        pairs = (f"{index}:{random_number(random)}" for index in random.permutation(12)[: random.integers(9)])
        start = f"{random.integers(5)} qid:{random.integers(9)} "
        return start + " ".join(pairs) + random.choice(["\n", " \r\n", " # doc\n", "\n\n"])

    return "".join(line() for _ in range(lines)).encode()


def check(text):
    """Returns whether the text was valid."""
    path = write("fuzz.txt", text)
    try:
        expected = plain_parse(text)
    except ValueError:
        with pytest.raises(InputError, match=r"fuzz\.txt"):
            read(path)
        return False
    table = read(path).table
    features = np.zeros((len(expected), table.schema.first_index + table.features.shape[1]), np.float32)
    for row, (_, _, values) in zip(features, expected, strict=True):
        row[list(values)] = list(values.values())
    np.testing.assert_array_equal(table.features, features[:, table.schema.first_index :], str(text))
    assert table.feedback.labels.tolist() == [row[0] for row in expected]
    assert table.queries.values[table.queries.codes].tolist() == [row[1] for row in expected]
    return True


@pytest.mark.parametrize("window", [61, 4096, 1 << 20])
def test_values_equal_pythons_at_any_window_size(window, monkeypatch):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", window)
    assert check(random_text(np.random.default_rng(window), 400))


def test_damaged_text_gives_the_same_values_or_a_clean_error():
    random, valid = np.random.default_rng(0), []
    for _ in range(600):
        text = bytearray(random_text(random, 3))
        for at in random.integers(len(text), size=random.integers(1, 3)):
            text[at : at + random.integers(2)] = bytes([random.choice(list(b"0019 .:e-+#\n\r\tq\0\xff"))])
        valid.append(check(bytes(text[: random.choice([len(text), random.integers(len(text))])])))
    assert 50 < sum(valid) < 550


def test_nothing_is_read_out_of_bounds(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    fuzz = test_damaged_text_gives_the_same_values_or_a_clean_error.__name__
    code = f"from tests.data.test_letor_fuzz import {fuzz}; {fuzz}()"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | checked, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
