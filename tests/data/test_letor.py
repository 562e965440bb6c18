import bz2
import gzip
import lzma
from compression import zstd
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from ltr import InputError
from ltr.files import read_text, write_bytes
from ltr.io.request import Request
from tests.examples import read, write

CLEAN = "2 qid:1 1:0.5 2:-3 #a\n0 qid:1 1:1e-3 2:7 #b\n1 qid:2 1:4 2:0 #c\n"


def facts(data):
    table = data.table
    docs = table.doc_ids(data.rows).tolist()
    return table.features.tolist(), data.labels.tolist(), data.queries.tolist(), data.lengths.tolist(), docs


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", CLEAN.replace("\n", "\r\n")),
        ("a.txt", CLEAN.replace("\n", "\r")),
        ("a.txt", CLEAN.replace("\n", "  \n")),
        ("a.txt", CLEAN.replace(" ", "\t")),
        ("a.txt", "\ufeff" + CLEAN),
        ("a.txt", "\n# made today\n" + CLEAN.replace("\n", "\n\n# next\n")),
        ("a.txt", CLEAN.rstrip()),
        ("a.txt", CLEAN.replace("#", "#docid = ").replace("\n", " inc = 1\n")),
        ("a.txt", CLEAN.replace("#", "# ").replace("\n", " any text\n")),
        ("a.txt", CLEAN.replace("1:4 2:0", "1:4").replace("1:0.5 2:-3", "2:-3 1:.5")),
        ("a.txt.gz", gzip.compress(CLEAN.encode())),
        ("a.txt.bz2", bz2.compress(CLEAN.encode())),
        ("a.txt.zst", zstd.compress(CLEAN[:20].encode()) + zstd.compress(CLEAN[20:].encode())),
        ("a.xz", lzma.compress(CLEAN.encode())),
    ],
    ids=range(14),
)
def test_saved_forms_read_as_the_clean_file(name, content):
    features = np.float32([[0.5, -3], [1e-3, 7], [4, 0]]).tolist()
    assert facts(read(write(name, content))) == (features, [2, 0, 1], ["1", "2"], [2, 1], ["a", "b", "c"])


def test_interleaved_queries_remember_their_rows():
    data = read(write("a.txt", "".join(f"{row} qid:{query} 1:1\n" for row, query in enumerate("212132"))))
    assert (data.queries.tolist(), data.rows.tolist()) == (["2", "1", "3"], [0, 2, 5, 1, 3, 4])
    assert data.in_input_order(data.labels).tolist() == [0, 1, 2, 3, 4, 5]


def test_ids_are_text():
    ids = ["a1f3-9c", "007", "7", "9007199254740992", "9007199254740993", "é"]
    assert read(write("a.txt", "".join(f"1 qid:{each} 1:1\n" for each in ids))).queries.tolist() == ids


def test_a_query_in_two_files_is_one_list():
    data = read(write("a.txt", CLEAN), write("b.txt", "0 qid:2 1:1\n0 qid:3 3:1\n"), shared_ids="merge")
    assert data.lengths.tolist() == [2, 2, 1]
    assert data.table.features[:, 2].tolist() == [0, 0, 0, 0, 1]


def test_an_index_means_one_feature_in_every_file():
    schema = read(write("train.txt", "1 qid:1 0:1 3:2\n")).table.schema
    test = read(write("test.txt", "1 qid:1 1:5 9:0\n"), request=Request(schema))
    assert test.table.features.tolist() == [[0, 5, 0, 0]]
    with pytest.raises(InputError, match=r"far\.txt:2: index 9 is outside"):
        read(write("far.txt", "1 qid:1 1:5\n1 qid:1 9:2\n"), request=Request(schema))


def test_missing_and_extreme_values_and_any_label(caplog):
    caplog.set_level("INFO")
    text = "0.33 qid:1 1:NULL 2:nan\n1330 qid:1 1:inf 2:1.79769313486e+308\n-1 qid:1 1:-inf 2:1\n"
    data = read(write("a.txt", text))
    np.testing.assert_equal(data.table.features, [[np.nan, np.nan], [np.inf, np.inf], [-np.inf, 1]])
    assert data.labels.tolist() == pytest.approx([0.33, 1330, -1])
    assert "5 feature values are missing or infinite" in caplog.text


@pytest.mark.parametrize("ending", [".query", ".group"])
def test_list_sizes_in_a_file_beside(ending):
    path = write("a.txt", "1 1:1\n0 1:2\n1 1:3\n")
    write(f"a.txt{ending}", "2\n1\n")
    assert read(path).lengths.tolist() == [2, 1]
    write(f"a.txt{ending}", "2\n2\n")
    with pytest.raises(InputError, match="add up to 4, but the data has 3"):
        read(path)


def test_header_comments_name_the_features():
    data = read(write("a.txt", "# 1: title_bm25\n# 2: page rank\n" + CLEAN), ignore=["page rank"])
    assert data.table.schema.names() == ["title_bm25", "page rank"]
    assert not data.table.features[:, 1].any()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 qid:2 3:abc", "not INDEX:NUMBER"),
        ("1 qid:2 3:1,5", "not INDEX:NUMBER"),
        ("1 qid:2 3:1 3:2", "appears twice"),
        ("1 qid:2 1:1 3:", "not INDEX:NUMBER"),
        ("1 qid:2 1:1 3", "not INDEX:NUMBER"),
        ("good qid:2 1:1", "label"),
        ("nan qid:2 1:1", "label"),
        ("1 qid: 1:1", "has no id"),
        ("1 1:1", "no `qid:ID`"),
        ("1 qid:2 4000000000:1", "limit of 10,000"),
        ("1 qid:2 " + "1" * 9_000_000, "limit of 4 MiB"),
    ],
    ids=range(11),
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(InputError, match=rf"a\.txt:4: .*{cause}"):
        read(write("a.txt", CLEAN + line))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"", ":1: the file holds no rows"),
        ("a.txt", bytes(range(256)), ":1: this is not UTF-8"),
        ("a.txt", CLEAN.encode("utf-16"), ":1: this is not UTF-8"),
        ("a.txt.gz", gzip.compress(CLEAN.encode())[:-12], "cannot be decompressed"),
        ("a.txt.zst", zstd.compress(CLEAN.encode())[:-12], "cannot be decompressed"),
        ("a.txt.zst", CLEAN, "cannot be decompressed"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named(name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(write(name, content))


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst", ".zip"])
def test_damage_to_a_compressed_output_never_passes_for_other_content(suffix):
    path, text = Path(f"a.txt{suffix}"), "0 qid:1 1:0.73915\n"
    write_bytes(path, text.encode())
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with suppress(InputError):
            assert read_text(path) == text
