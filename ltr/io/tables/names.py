"""Finding columns by name, and what columns are usually called."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ltr.data.table import MAX_FEATURES, is_id_name, name_key
from ltr.errors import InputError, some, suggestion

KEEP_COLUMN = "ltr_keep"
OUTCOME = "outcome "  # With its name in `data.label`, the role of an outcome's column.

# For each role, names in falling order of preference. Two from one line are a tie, which the user settles.
_USUAL = {
    "query": [
        "query_id qid q_id srch_id search_id request_id",
        "query search_term session_id impression_id list_id slate_id group_id",
        "group user_id",
    ],
    "label": [
        "label relevance grade rel relevance_label relevance_grade judgment judgement",
        "target y relevant is_relevant",
        "click clicked is_click is_clicked click_bool",
    ],
    "doc": ["doc_id document_id docno", "item_id product_id prop_id", "doc document item id"],
    "query_text": ["query query_text query_string search_term search_query search_text keywords question q"],
    "weight": ["query_weight group_weight list_weight sample_weight"],
    "position": [
        "position shown_position display_position rank_position",
        "rank pos slot ranking shown_rank display_rank result_rank serp_rank search_rank impression_rank "
        "result_position serp_position search_position list_position item_position impression_position",
    ],
}
# Never taken for the label unasked, but as likely to be it as a column with a vague name is.
_OUTCOMES = "clicks booked booking_bool purchase purchased is_purchase converted conversion rating"

OUTCOMES = set(map(name_key, _OUTCOMES.split()))
USUAL_NAMES = {role: [set(map(name_key, tier.split())) for tier in tiers] for role, tiers in _USUAL.items()}


def id_or_index(name: str) -> str | None:
    """What a column's name alone gives away: that it holds "ids", or a saved frame's "row numbers"."""
    if re.fullmatch(r"unnamed: \d+|__index_level_\d+__|index", name, re.IGNORECASE):
        return "row numbers"
    is_usual = name_key(name) in USUAL_NAMES["query"][0] | USUAL_NAMES["doc"][0]
    return "ids" if is_usual or is_id_name(name) else None


class Header:
    """Finds columns by name, whatever their case and spacing. `file` is for messages."""

    def __init__(self, names: Iterable[str], file: object) -> None:
        self.names, self.file = list(names), file
        if (count := len(self.names)) > MAX_FEATURES + 100:
            raise InputError(f"{file}: {count:,} columns are over the limit of {MAX_FEATURES:,}. Drop some.")
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            if name in self._by_key[name_key(name)]:
                raise InputError(f"{file}: two columns are called {name!r}. Rename one.")
            self._by_key[name_key(name)].append(name)

    def find(self, name: str | None) -> str | None:
        found = self._by_key.get(name_key(name or ""), [])
        if len(found) > 1 and name not in found:
            raise InputError(f"{self.file}: {name!r} could mean any of {some(found)}. Use the exact name.")
        return name if name in found else next(iter(found), None)

    def need(self, name: str, why: str) -> str:
        if found := self.find(name):
            return found
        hint = suggestion(name, self.names)
        raise InputError(f"{self.file}: there is no column {name!r}, which {why}. {hint}")
