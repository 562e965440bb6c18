"""Feature names in the comments above the first row."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ltr.data.table import MAX_FEATURES, name_key
from ltr.errors import InputError, some

Names = Mapping[int, str]  # By index.
_FIRST_ROW = re.compile(rb"(?:^|[\r\n])[ \t]*[^#\s]")


def names_in_header(text: np.ndarray) -> dict[int, str]:
    """Comments such as `# 1: title_bm25`, or `# 1:title 2:body`. Names that repeat are no names."""
    row = _FIRST_ROW.search(text.data)
    names: dict[int, str] = {}
    for line in text[: row.start() if row else None].tobytes().decode(errors="replace").splitlines():
        if re.match(r"\s*#+\s*(feature\s*|\S+\s+qid\S*\s+)?\d+\s*:\s*[^\W\d]", line, re.IGNORECASE):
            pieces = re.split(r"(?<![\w:])(\d{1,9})\s*:", line)[1:]
            for index, name in zip(pieces[::2], pieces[1::2], strict=True):
                names[int(index)] = name.strip(" \t,;")
    names = {index: name for index, name in names.items() if name and index <= MAX_FEATURES}
    return names if len(set(names.values())) == len(names) else {}


def agree(known: Names, own: Names) -> bool:
    """Whether no index has two names, and no name two indices."""
    places = {name: index for index, name in known.items()}
    return all(
        name_key(known.get(index, name)) == name_key(name) and places.get(name, index) == index
        for index, name in own.items()
    )


def indices_by_name(path: Path, known: Names, own: Names, indices: range) -> list[int]:
    """For each of the `indices` that `known` names, the index of that feature in a file with `own` names."""
    places = {str(index): index for index in indices if index not in own}
    places |= {name_key(name): index for index, name in own.items()}
    places |= {name: index for index, name in own.items()}
    wanted = [known.get(index, str(index)) for index in indices]
    if absent := [name for name in wanted if name not in places and name_key(name) not in places]:
        remedy = "Use the same names, or delete the comments to match features by index."
        raise InputError(f"{path}: its header lacks {some(absent)}, which the training data has. {remedy}")
    return [places[name if name in places else name_key(name)] for name in wanted]
