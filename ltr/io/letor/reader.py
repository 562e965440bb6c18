"""Read LETOR, MSLR and SVMrank text."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from ltr.data.dataset import hashes_of
from ltr.data.matrix import GrowingMatrix
from ltr.data.sharding import SHARD_SEED, Sharder
from ltr.data.table import NUMERIC, TEXT, Block, Coded, Origin, Schema, Table
from ltr.errors import InputError, some, suggestion
from ltr.feedback import Grades
from ltr.files import total_bytes
from ltr.io.letor.header import agree, indices_by_name, names_in_header
from ltr.io.letor.sidecars import with_sidecars
from ltr.io.letor.windows import ANY_INDEX, Window, parse_windows
from ltr.io.numbers import read_numbers
from ltr.io.paths import sidecar
from ltr.io.request import Request
from ltr.io.streaming import line_windows
from ltr.progress import Advance, progress

log = logging.getLogger(__name__)


def read_letor(
    paths: Sequence[Path], schema: Schema | None, ignore: Sequence[str], request: Request
) -> Table:
    """Read files as one, with the columns of `schema`, or without one with all that there are."""
    sharder = Sharder(request.group)
    features = _Features(paths, schema, sharder)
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
    shard = sharder.finish(origin)
    blocks = {NUMERIC: Block.sharded(matrix, shard)}
    table = Table(origin, schema, blocks, _queries(files), Grades(labels), docs, shard=shard)
    table = with_sidecars(table, request)
    return replace(table, keep=keep) if (keep < 1).any() else table


def _column_of(name: str, schema: Schema, path: Path) -> int:
    indices = [str(column + (schema.first_index or 0)) for column in range(len(schema.columns))]
    for names in (schema.names(), indices):
        if name in names:
            return names.index(name)
    raise InputError(f"{path}: there is no feature {name!r} to ignore. {suggestion(name, schema.columns)}")


class _Features:
    """Gathers the features of all windows, and learns which indices they use."""

    def __init__(self, paths: Sequence[Path], schema: Schema | None, sharder: Sharder) -> None:
        self.schema, self.indices, self.sharder = schema, ANY_INDEX, sharder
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
        named = zip(self.indices, schema.columns if schema else (), strict=False)
        self.names = {index: name for index, name in named if name != str(index)}

    def _parse(self, path: Path) -> Iterator[Window]:
        """The file's windows, with each named feature at the index that it had before."""
        texts = line_windows(path)
        own = names_in_header(first := next(texts))
        texts = chain([first], texts)
        if agree(self.names, own):
            self.names = self.names if self.schema else own | self.names
            yield from parse_windows(path, texts, self.indices or ANY_INDEX)
            return
        targets = (
            self.indices
            if self.schema
            else range(min(self.first, *self.names), max(self.last, *self.names) + 1)
        )
        sources = np.array(indices_by_name(path, self.names, own, targets))
        if not self.schema and (new := [name for index, name in own.items() if index not in sources]):
            raise InputError(
                f"{path}: it has {some(new)}, which an earlier file lacks. Give all the same features."
            )
        for window in parse_windows(path, texts, range(min(*sources, *own), max(*sources, *own) + 1)):
            features = np.zeros((len(window.rows), targets.stop), np.float32)
            met = sources < window.features.shape[1]
            features[:, np.array(targets)[met]] = window.features[:, sources[met]]
            yield replace(window, features=features, uses_index_zero=targets.start == 0)

    def take(self, path: Path, advance: Advance) -> Iterator[Window]:
        keys = _ListKeys(path)
        for window in self._parse(path):
            columns = window.features, window.rows["label"]
            held = self.sharder.deal(keys.of(window), *columns) if self.sharder.is_needed else slice(None)
            self.bytes_read += len(window.text)
            share = self.bytes_read / self.total_bytes if self.total_bytes else 0
            self.matrix.append(window.features[held, : self.indices.stop], share)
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


class _ListKeys:
    """For each row of a file's windows in turn, a number that the rows of its list share."""

    def __init__(self, path: Path) -> None:
        self._path, self._done = path, 0

    def of(self, window: Window) -> np.ndarray:
        start, self._done = self._done, self._done + len(window.rows)
        if all(window.queries):
            return hashes_of(np.array(window.queries, TEXT), SHARD_SEED)[
                window.rows["new_query"].cumsum() - 1
            ]
        return self._ends.searchsorted(np.arange(start, self._done), "right")

    @cached_property
    def _ends(self) -> np.ndarray:
        sizes = sidecar(self._path, ".query", ".group")
        return np.cumsum(_list_sizes(sizes) if sizes else [])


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
    if (lengths := _list_sizes(sizes)).sum() != rows:
        cause = f"the sizes add up to {lengths.sum():,}, but the data has {rows:,} rows"
        raise InputError(f"{sizes}: {cause}. Give each list's size on a line.")
    return _File(path, np.concatenate(labels), np.concatenate(keep), lengths, None, docs)


def _list_sizes(path: Path) -> np.ndarray:
    sizes = read_numbers(
        path, "a list size", lambda sizes: (abs(sizes) < 2**40) & (sizes == abs(sizes).round())
    )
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
