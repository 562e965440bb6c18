"""Notice a column of categories that has changed its values, such as `de` to `Germany`."""

from collections.abc import Mapping, Sequence

import numpy as np

from ltr.columns.vocabulary import Vocabulary
from ltr.data.dataset import Dataset
from ltr.data.table import is_id_name
from ltr.errors import InputError, some

_MAX_VALUES, _MIN_ROWS, _MIN_DISTINCT = 1000, 50, 3
_FEW_UNSEEN, _NEARLY_ALL_UNSEEN = 0.1, 0.9


def stable_columns(train: Dataset, valid: Dataset) -> list[str]:
    """The columns of categories, not ids, in which validation met few values that training had not."""
    names = []
    for name in train.table.schema.names("categorical"):
        known = _counts(train, name)[0]
        if len(known) <= _MAX_VALUES and not is_id_name(name) and name != train.table.schema.roles.get("doc"):
            values, counts = _counts(valid, name)
            if counts[Vocabulary(known).ids(values) == 0].sum() < _FEW_UNSEEN * counts.sum():
                names.append(name)
    return names


def check_known(data: Dataset, vocabularies: Mapping[str, Vocabulary]) -> None:
    for name, vocabulary in vocabularies.items():
        values, counts = _counts(data, name)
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
    table = data.table
    column = table.blocks["categorical"].coded()[table.schema.names("categorical").index(name)]
    counts = np.bincount(column.codes[data.rows], minlength=len(column.values)) * (column.values != "")
    return column.values[counts > 0].tolist(), counts[counts > 0]
