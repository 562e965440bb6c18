"""What columns are usually called."""

import re
import unicodedata
from functools import lru_cache

KEEP_COLUMN = "ltr_keep"

# For each role, names in falling order of preference. Two from one line are a tie, which the user settles.
_USUAL = {
    "query": [
        "query_id qid q_id srch_id search_id request_id",
        "query search_term session_id impression_id list_id slate_id group_id",
        "group",
        "user_id",
    ],
    "label": [
        "label relevance grade rel relevance_label relevance_grade judgment judgement",
        "target y relevant is_relevant",
        "click clicked is_click is_clicked click_bool",
    ],
    "doc": ["doc_id document_id docno", "item_id product_id prop_id", "doc document item id"],
    "weight": ["query_weight group_weight sample_weight", "weight"],
    "position": ["position shown_position display_position rank_position"],
}


@lru_cache(4096)
def name_key(name: str) -> str:
    """`Query ID`, `query_id` and `queryId` are one name."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


USUAL_NAMES = {role: [set(map(name_key, tier.split())) for tier in tiers] for role, tiers in _USUAL.items()}


def kind_by_name(name: str) -> str | None:
    """What a column's name alone gives away: that it is an id, or a saved frame's index."""
    if re.fullmatch(r"unnamed: \d+|__index_level_\d+__|index", name, re.IGNORECASE):
        return "row numbers"
    return "ids" if re.search(r"(?i:(^|[\W_])(id|uuid|guid))$|[a-z]I[dD]$", name.strip()) else None


def names_free_text(name: str) -> bool:
    return bool(
        re.search(r"(^|[\W_])(title|text|description|body|snippet|url)$", name.strip(), re.IGNORECASE)
    )
