"""Find the lists that ask the same thing. Split apart, they would let a model look up the answers."""

import numpy as np

from ltr.compiled import compiled
from ltr.data.dataset import Dataset
from ltr.data.table import Coded, mixed

_MIN_GROUPS = 10  # A key with fewer values says what kind of list this is, and not what it asks.
_MIN_PAIRS, _MAX_PAIRS = 30, 20_000
_MIN_OVERLAP, _MIN_LIFT = 0.3, 1.4


def same_request_groups(data: Dataset, max_share: float) -> np.ndarray:
    """For each list, the index of one of the lists that ask what it does.

    They have the same query text or the same features, or are paraphrases: see `_paraphrase_links`.
    Paraphrases of paraphrases can reach far, so they join only up to `max_share` of all lists.
    """
    parents, sizes = np.arange(len(data)), np.ones(len(data), np.int64)
    for keys in (_query_keys(data), _feature_keys(data)):
        distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        if len(distinct) >= _MIN_GROUPS:
            _link(np.arange(len(data)), first[inverse], len(data), parents, sizes)
    if max_share and data.table.docs and data.feedback.labels is not None:
        _link(*_paraphrase_links(data), max(int(max_share * len(data)), 2), parents, sizes)
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return parents


def _query_keys(data: Dataset) -> np.ndarray:
    if not (column := data.table.extras.get(data.table.schema.roles.get("query_text", ""))):
        return np.zeros(len(data), np.int64)
    texts = Coded.of(" ".join(text.casefold().split()) for text in column.values.tolist())
    keys = texts.codes[column.codes[data.first_rows]]
    return np.where(texts.values[keys] == "", -1 - np.arange(len(data)), keys)


def _feature_keys(data: Dataset) -> np.ndarray:
    """A hash of each list's rows, in any order."""
    hashes = np.zeros(len(data.table), np.uint64)
    for block in data.table.blocks.values():
        columns = (np.asarray(block.cells[:, index]) for index in range(block.cells.shape[1]))
        # A plain sum is far quicker than a digest, and among many columns it seldom hides a difference.
        for column in columns if block.cells.shape[1] < 16 else [block.sums[0]]:
            hashes = mixed(hashes + column.view(f"u{column.itemsize}") + np.uint64(1))
    return np.add.reduceat(hashes[data.rows], data.offsets[:-1])


def _paraphrase_links(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of lists with a relevant document in common, the most alike first, if that marks one need.

    It does when such lists share far more of their other documents than lists do that disagree on a document.
    Lists that merely like the same popular item do not.
    """
    from scipy.sparse import csr_array

    docs = data.table.doc_codes()[data.rows]
    lists = np.arange(len(data)).repeat(data.lengths)
    relevant = data.centered(data.labels.astype(float)) > 1e-9
    shown = csr_array((np.ones(len(docs), np.float32), docs, data.offsets))
    # Neighbours among a document's rows, in an order that the file's own has no say in.
    order = np.lexsort((data.query_hashes(0)[lists], docs))

    def neighbours(rows: np.ndarray) -> np.ndarray:
        pairs = np.stack([rows[:-1], rows[1:]])
        return pairs[:, (docs[pairs[0]] == docs[pairs[1]]) & (lists[pairs[0]] != lists[pairs[1]])]

    def overlaps(pairs: np.ndarray) -> np.ndarray:
        one, other = lists[pairs]
        parts = np.array_split(np.arange(len(one)), int(data.lengths[one].sum()) // 2_000_000 + 1)
        shared = np.concatenate([(shown[one[part]] * shown[other[part]]).sum(1) for part in parts])
        return np.asarray(
            (shared - 1) / np.maximum(np.minimum(data.lengths[one], data.lengths[other]) - 1, 1)
        )

    pairs = neighbours(order)
    agreeing, disagreeing = (pairs[:, relevant[pairs].sum(0) == count] for count in (2, 1))
    if min(agreeing.shape[1], disagreeing.shape[1]) >= _MIN_PAIRS:
        alike, others = (
            overlaps(each[:, :: each.shape[1] // _MAX_PAIRS + 1]).mean() for each in (agreeing, disagreeing)
        )
        if alike >= max(_MIN_OVERLAP, _MIN_LIFT * others):
            links = neighbours(order[relevant[order]])
            one, other = lists[links[:, np.argsort(-overlaps(links), kind="stable")]]
            return np.ascontiguousarray(one), np.ascontiguousarray(other)
    return np.empty(0, np.int64), np.empty(0, np.int64)


@compiled
def _link(
    ones: np.ndarray, others: np.ndarray, max_size: int, parents: np.ndarray, sizes: np.ndarray
) -> None:
    """Union-find, which skips a link that would make a group larger than `max_size`."""
    for index in range(len(ones)):
        one, other = ones[index], others[index]
        while parents[one] != one:
            one = parents[one]
        while parents[other] != other:
            other = parents[other]
        if one != other and sizes[one] + sizes[other] <= max_size:
            root, child = (one, other) if sizes[one] >= sizes[other] else (other, one)
            parents[child], sizes[root] = root, sizes[one] + sizes[other]
