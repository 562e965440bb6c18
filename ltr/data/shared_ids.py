"""Query ids that occur in several files: one list, unrelated lists, or the same list twice."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.data.splits import shared_queries
from ltr.data.table import TEXT, Coded, Table
from ltr.errors import Question, ask, setting, some

_COMPARED_LISTS = 1000
_SEPARATE = setting("shared_ids", "separate")


def in_several(data: Dataset, sources: np.ndarray) -> np.ndarray:
    """The ids of the lists whose rows come from several sources. `sources` numbers each file's, in order."""
    ends = data.first_rows, data.rows[data.offsets[1:] - 1]
    first, last = (sources[data.table.origin.file_of(rows)] for rows in ends)
    return data.queries[first != last]


def merge_or_separate(ids: np.ndarray) -> Question:
    answers = {_SEPARATE: "if each file numbers its own queries"}
    answers[setting("shared_ids", "merge")] = "if an id's rows are one list"
    return Question(f"{len(ids):,} query ids are in more than one file ({some(ids)})", answers)


def separated(table: Table, sources: np.ndarray) -> Table:
    """Each source keeps its own lists. An id that an earlier one has used becomes, say, `7@2`."""
    count, of_row = len(table.queries.values), sources.repeat(table.origin.file_rows)
    keys, codes = np.unique(of_row * count + table.queries.codes, return_inverse=True)
    source, old = np.divmod(keys, count)
    ids, is_repeat = table.queries.values[old], np.ones(len(keys), bool)
    is_repeat[np.unique(old, return_index=True)[1]] = False
    ids[is_repeat] = ids[is_repeat] + "@" + (source[is_repeat] + 1).astype(TEXT)
    return replace(table, queries=Coded(codes.astype(np.int32), ids))


def check_held_out(parts: Mapping[str, Dataset | None], config: DataConfig) -> None:
    """Refuse lists that are in two of train, valid and test."""
    present = {name: data for name, data in parts.items() if data and not config.allow_overlap}
    for (name, data), (other_name, other) in combinations(present.items(), 2):
        if not (shared := sorted(set(data.queries.tolist()).intersection(other.queries.tolist()))):
            continue
        both = f"in both {name} and {other_name}"
        if same := _same_lists(data, other, shared[:: len(shared) // _COMPARED_LISTS + 1]):
            cause = f"the same lists are {both} ({some(same)}), which would inflate the {other_name} result"
            answer = {setting("allow_overlap", "true"): "to measure on them anyway"}
            ask(other, [Question(f"{cause}. Remove them from one", answer)])
        is_chance = not shared_queries(data, other) or (_counts_up(data) and _counts_up(other))
        if not is_chance and config.shared_ids != "separate":
            cause = f"{len(shared):,} query ids are {both} ({some(shared)}). Keep each list on one side"
            ask(other, [Question(cause, {_SEPARATE: "if they are different lists"})])


def _counts_up(data: Dataset) -> bool:
    """Whether the ids are running numbers from 0 or 1, such as `1` or `q001`."""
    numbers = [re.fullmatch(r"\D*(\d{1,18})", query) for query in data.queries.tolist()]
    return all(numbers) and min(int(number[1]) for number in numbers if number) <= 1


def _same_lists(one: Dataset, other: Dataset, ids: list[str]) -> list[str]:
    ours, theirs = _checksums(one, ids), _checksums(other, ids)
    # With few possible rows, unrelated lists are alike by chance, but then so are those of one file.
    _, inverse, counts = np.unique(ours, return_inverse=True, return_counts=True)
    is_same = (ours == theirs) & (ours != 0)
    is_telling = (counts[inverse] == 1) & (len(counts) > 0.9 * len(ids))
    return [ids[index] for index in np.flatnonzero(is_same & (is_telling | is_same.all()))]


def _checksums(data: Dataset, ids: list[str]) -> np.ndarray:
    """Of each of these lists' features, whatever the order of its rows."""
    index = {query: number for number, query in enumerate(data.queries.tolist())}
    part = data.select(np.array([index[query] for query in ids]))
    sums = np.zeros(len(part.rows), np.uint64)
    for _, column, dictionary in data.table.columns():
        cells = column[part.rows]
        if dictionary is not None:
            bits = np.array([zlib.crc32(text.encode()) for text in dictionary[cells].tolist()], np.uint64)
        else:
            bits = np.nan_to_num(cells.astype(np.float64)).view(np.uint64)
        for each in np.atleast_2d(bits.T):  # A vector has several numbers a row.
            sums = (sums ^ (sums >> 29) ^ each ^ (each >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return np.add.reduceat(sums ^ (sums >> 32), part.offsets[:-1])
