"""Read LETOR, MSLR and SVMrank text."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ltr.data.matrix import GrowingMatrix
from ltr.data.table import NUMERIC, TEXT, Block, Coded, Origin, Schema, Table
from ltr.errors import InputError, suggestion
from ltr.feedback import Grades
from ltr.files import total_bytes, uncompressed_name
from ltr.io.letor.windows import ANY_INDEX, Window, parse_windows
from ltr.io.numbers import read_numbers
from ltr.progress import Advance, progress

log = logging.getLogger(__name__)


def read_letor(paths: Sequence[Path], schema: Schema | None, ignore: Sequence[str]) -> Table:
    """Read files as one, with the columns of `schema`, or without one with all that there are."""
    features = _Features(paths, schema)
    with progress("Reading", features.total_bytes, "B") as advance:
        files = [_read_file(path, features.take(path, advance)) for path in paths]
    schema, matrix = features.finish()
    for name in ignore:  # Columns keep their indices, and a constant one has no effect on a model.
        matrix[:, _column_of(name, schema, paths[0])] = 0
    origin = Origin(paths, [len(file.labels) for file in files], files[0].run_queries is not None)
    if features.not_finite:
        log.info(f"{origin}: {features.not_finite:,} feature values are missing or infinite.")
    labels = np.concatenate([file.labels for file in files])
    keep = np.concatenate([file.keep for file in files])
    docs = _docs([part for file in files for part in file.docs])
    table = Table(origin, schema, {NUMERIC: Block(matrix)}, _queries(files), Grades(labels), docs)
    return replace(table, keep=keep) if (keep < 1).any() else table


def _column_of(name: str, schema: Schema, path: Path) -> int:
    indices = [str(column + (schema.first_index or 0)) for column in range(len(schema.columns))]
    for names in (schema.names(), indices):
        if name in names:
            return names.index(name)
    raise InputError(f"{path}: there is no feature {name!r} to ignore. {suggestion(name, schema.columns)}")


def sidecar(path: Path, *extensions: str) -> Path | None:
    """The file beside `path` whose name adds one of the extensions."""
    names = (Path(f"{base}{ending}") for base in (path, uncompressed_name(path)) for ending in extensions)
    return next(filter(Path.is_file, names), None)


class _Features:
    """Gathers the features of all windows, and learns which indices they use."""

    def __init__(self, paths: Sequence[Path], schema: Schema | None) -> None:
        self.schema, self.indices = schema, ANY_INDEX
        if schema and not schema.columns:
            self.indices = range(0)
        elif schema:
            if schema.first_index is None:
                cause = "this is LETOR text, but the model takes a table's columns"
                raise InputError(f"{paths[0]}: {cause}. Give a table.")
            self.indices = range(schema.first_index, schema.first_index + len(schema.columns))
        self.total_bytes = total_bytes(paths)
        self.matrix = GrowingMatrix(self.indices.stop if schema else 0)
        self.first, self.last, self.not_finite, self.bytes_read = 1, 0, 0, 0
        self.names: dict[int, str] = {}

    def take(self, path: Path, advance: Advance) -> Iterator[Window]:
        for window in parse_windows(path, self.indices or ANY_INDEX):
            if not self.bytes_read:
                self.names = _names_in_header(window)
            self.bytes_read += len(window.text)
            share = self.bytes_read / self.total_bytes if self.total_bytes else 0
            self.matrix.append(window.features[:, : self.indices.stop], share)
            self.first = 0 if window.uses_index_zero else self.first
            self.last = max(self.last, window.features.shape[1] - 1)
            self.not_finite += int(window.rows["not_finite"].sum())
            advance(len(window.text))
            yield window

    def finish(self) -> tuple[Schema, np.ndarray]:
        indices = self.indices if self.schema else range(self.first, self.last + 1)
        names = [self.names.get(index, str(index)) for index in indices]
        if len(set(names)) < len(names):
            names = [str(index) for index in indices]
        schema = self.schema or Schema(dict.fromkeys(names, NUMERIC), first_index=indices.start)
        return schema, self.matrix.finish()[:, indices.start : indices.stop]


def _names_in_header(window: Window) -> dict[int, str]:
    """Comments above the first row such as `# 1: title_bm25`, or `# 1:title 2:body`."""
    end = window.rows["pairs"][0, 0] if len(window.rows) else len(window.text)
    names: dict[int, str] = {}
    for line in window.text[:end].tobytes().decode(errors="replace").splitlines():
        if re.match(r"\s*#+\s*(feature\s*|\S+\s+qid\S*\s+)?\d+\s*:\s*[^\W\d]", line, re.IGNORECASE):
            pieces = re.split(r"(?<![\w:])(\d{1,9})\s*:", line)[1:]
            for index, name in zip(pieces[::2], pieces[1::2], strict=True):
                names[int(index)] = name.strip(" \t,;")
    return {index: name for index, name in names.items() if name}


@dataclass(frozen=True)
class _File:
    """One file's other columns. Rows come in runs of one query."""

    path: Path
    labels: np.ndarray
    keep: np.ndarray
    run_lengths: np.ndarray
    run_queries: list[str] | None
    docs: list[tuple[int, np.ndarray | None]]  # Each window's row count and ids.


def _read_file(path: Path, windows: Iterable[Window]) -> _File:
    labels, keep, run_starts, run_lines, docs = [], [], [], [], []
    queries: list[str] = []
    rows = lines = 0
    for window in windows:
        starts = np.flatnonzero(window.rows["new_query"])
        labels.append(window.rows["label"].copy())
        keep.append(window.rows["keep"].copy())
        run_starts.append(rows + starts)
        run_lines.append(lines + window.rows["line"][starts].astype(np.int64) + 1)
        queries += window.queries
        docs.append((len(window.rows), window.docs))
        rows, lines = rows + len(window.rows), lines + window.lines
    if not rows:
        raise InputError(f"{path}:1: the file holds no rows. A line reads `LABEL qid:ID INDEX:VALUE ...`.")

    if all(queries):
        lengths = np.diff(np.concatenate(run_starts), append=rows)
        return _File(path, np.concatenate(labels), np.concatenate(keep), lengths, queries, docs)
    sizes = sidecar(path, ".query", ".group")
    if any(queries) or sizes is None:
        line = np.concatenate(run_lines)[queries.index("")]
        remedy = f"Give every row one, or none and the list sizes in {path.name}.query."
        raise InputError(f"{path}:{line}: no `qid:ID` follows the label. {remedy}")
    if probabilities := sidecar(path, ".keep"):
        values = read_numbers(probabilities, "a probability above 0", lambda p: (p > 0) & (p <= 1), rows)
        keep = [values.astype(np.float32)]
    return _File(path, np.concatenate(labels), np.concatenate(keep), _list_sizes(sizes, rows), None, docs)


def _list_sizes(path: Path, rows: int) -> np.ndarray:
    sizes = read_numbers(path, "a list size", lambda sizes: (sizes >= 0) & (sizes == sizes.round()))
    if sizes.sum() != rows:
        cause = f"the sizes add up to {sizes.sum():,.0f}, but the data has {rows:,} rows"
        raise InputError(f"{path}: {cause}. Give each list's size on a line.")
    return sizes[sizes > 0].astype(np.int64)


def _queries(files: Sequence[_File]) -> Coded:
    lengths = np.concatenate([file.run_lengths for file in files])
    unnamed = [file.path for file in files if file.run_queries is None]
    if len(unnamed) == len(files):
        runs = Coded.of(map(str, range(1, len(lengths) + 1)))
    elif unnamed:
        raise InputError(f"{unnamed[0]}: its rows have no `qid:`, but another file's do. Use one form.")
    else:
        runs = Coded.of(query for file in files for query in file.run_queries or ())
    return Coded(np.repeat(runs.codes, lengths), runs.values)


def _docs(parts: Sequence[tuple[int, np.ndarray | None]]) -> Callable[[np.ndarray], np.ndarray] | None:
    if all(ids is None for _, ids in parts):
        return None
    return np.concatenate([np.full(rows, "", TEXT) if ids is None else ids for rows, ids in parts]).take
