"""Copy the sampled rows of LETOR files, text and all."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ltr.data.dataset import Dataset
from ltr.errors import InputError
from ltr.files import write_bytes, writing
from ltr.io.letor.header import agree, names_in_header
from ltr.io.letor.parser import KEEP_KEY
from ltr.io.letor.sidecars import read_positions, read_weights
from ltr.io.letor.windows import parse_windows
from ltr.io.streaming import line_windows

_OLD_KEEP = re.compile(rb"\s*" + KEEP_KEY + rb"\S*")


def sidecars_of(path: Path) -> list[Path]:
    """The files that may stand beside a sample."""
    return [Path(f"{path}.{ending}") for ending in ("query", "keep", "weight", "position")]


def write_letor_sample(path: Path, data: Dataset, keep: np.ndarray) -> None:
    """`keep` is in input order, with 0 for a row that is dropped."""
    # Files with list sizes beside them are LightGBM's, which reads no comments.
    in_comments = data.table.origin.has_query_ids
    is_kept, origin = keep > 0, data.table.origin
    sizes = None if in_comments else np.add.reduceat(is_kept, data.offsets[:-1], dtype=np.int64)
    by_row = [None if in_comments else keep, read_weights(origin), read_positions(origin)]
    columns = [sizes, *(None if column is None else column[is_kept] for column in by_row)]
    with writing(path) as file:
        for lines in _kept_lines(data, keep, in_comments):
            file.write(b"".join(line + b"\n" for line in lines))
        for sidecar, numbers in zip(sidecars_of(path), columns, strict=True):
            if numbers is None:  # One of an earlier sample would be read with this one.
                sidecar.unlink(missing_ok=True)
            else:
                write_bytes(sidecar, "".join(f"{number:.9g}\n" for number in numbers.tolist()).encode())


def _kept_lines(data: Dataset, keep: np.ndarray, in_comments: bool) -> Iterator[list[bytes]]:
    done, names = 0, dict[int, str]()
    for source in data.table.origin.files:
        if not agree(names, own := names_in_header(next(line_windows(source)))):
            raise InputError(f"{source}: it numbers its features unlike an earlier file. Sample each alone.")
        names |= own
        for window in parse_windows(source, line_windows(source)):
            lines, probabilities = window.text.tobytes().splitlines(), keep[done : done + len(window.rows)]
            if not done:  # The header may name the features.
                yield lines[: window.rows["line"][0]] if len(window.rows) else lines
            is_kept = probabilities > 0
            kept = [lines[line] for line in window.rows["line"][is_kept].tolist()]
            yield (
                list(map(_annotated, kept, probabilities[is_kept].tolist(), strict=True))
                if in_comments
                else kept
            )
            done += len(window.rows)


def _annotated(line: bytes, probability: float) -> bytes:
    pairs, _, comment = line.partition(b"#")
    note = b" %s%.9g" % (KEEP_KEY, probability)
    return (pairs + b"#" + _OLD_KEEP.sub(b"", comment).rstrip() if comment else pairs.rstrip() + b" #") + note
