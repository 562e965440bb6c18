"""Notice a column of categories or tags that has changed its values, such as `de` to `Germany`."""

from collections.abc import Iterable, Sequence

import numpy as np

from ltr.columns.kind import Kind
from ltr.columns.vocabulary import Vocabulary
from ltr.data.dataset import Dataset
from ltr.data.table import is_id_name
from ltr.errors import InputError, some

_MAX_VALUES, _MIN_ROWS, _MIN_DISTINCT = 1000, 50, 3
_FEW_UNSEEN, _NEARLY_ALL_UNSEEN = 0.1, 0.9


def stable_columns(train: Dataset, valid: Dataset) -> list[str]:
    """The columns of categories or tags, not ids, in which validation met few unseen values."""
    names = []
    for name in (*train.table.schema.names("categorical"), *train.table.schema.names("tags")):
        known = _counts(train, name)[0]
        if len(known) <= _MAX_VALUES and not is_id_name(name) and name != train.table.schema.roles.get("doc"):
            values, counts = _counts(valid, name)
            if counts[Vocabulary(known).ids(values) == 0].sum() < _FEW_UNSEEN * counts.sum():
                names.append(name)
    return names


def check_known(data: Dataset, stable: Sequence[str], kinds: Iterable[Kind]) -> None:
    vocabularies = dict(pair for kind in kinds for pair in zip(kind.names, kind.vocabularies, strict=False))
    for name in stable if len(data.rows) >= _MIN_ROWS else ():
        vocabulary, (values, counts) = vocabularies[name], _counts(data, name)
        is_unseen = vocabulary.ids(values) == 0
        has_several = is_unseen.sum() >= min(_MIN_DISTINCT, max(len(vocabulary.values), 2))
        if has_several and counts[is_unseen].sum() >= max(_NEARLY_ALL_UNSEEN * counts.sum(), _MIN_ROWS):
            raise InputError(
                f"{data}: nearly all of column {name!r} is new to the model, such as "
                f"{some([values[index] for index in np.flatnonzero(is_unseen)[:3]])}, where it knows "
                f"{some(vocabulary.values[:3])}. Spell the values as in training, or leave the cells empty."
            )


def _counts(data: Dataset, name: str) -> tuple[Sequence[str], np.ndarray]:
    """The values in these lists, but for the empty one, and how many rows have each."""
    codes, values = next(column[1:] for column in data.table.columns() if column[0] == name)
    assert values is not None
    counts: np.ndarray = np.bincount(codes[data.rows], minlength=len(values))
    if data.table.schema.columns[name] == "tags":
        from ltr.columns.tags import flattened

        tags, lengths = flattened(values)
        values, counts = tags.values, np.bincount(tags.codes, counts.repeat(lengths), len(tags.values))
    is_used = (counts > 0) & (values != "")
    return values[is_used].tolist(), counts[is_used]
