"""Table files, as pieces that threads turn into Arrow tables."""

import io
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.ipc
import pyarrow.parquet

from ltr.errors import InputError, ParseError
from ltr.files import is_compressed, reading
from ltr.io.streaming import MAX_LINE_BYTES, check_line_length, line_windows

SAMPLE_ROWS = 2000
NOT_UTF8 = "this is not UTF-8 text. Name its encoding, as in --set data.encoding=cp1252 or utf-16."


class TableFile(ABC):
    names: list[str]
    fixed_columns = True
    separator: str | None = None

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def pieces(self, names: Collection[str]) -> Iterator[tuple[Any, float]]:
        """Raw pieces that hold at least these columns, each with the share of the file that it is."""

    def parse(self, piece: Any, names: Collection[str], numeric: Collection[str] = ()) -> pa.Table:
        """Columns in `numeric` may come as numbers or as text. The others keep the file's own form."""
        return piece

    def locate(self, row: int) -> str:
        """The file and line of a row, counted from 0, for a message."""
        return f"{self.path}, row {row + 1:,}"

    @abstractmethod
    def sample(self) -> pa.Table:
        """The first rows."""


class TextFile(TableFile):
    def __init__(self, path: Path, encoding: str = "utf-8") -> None:
        super().__init__(path)
        self.encoding = encoding

    def _windows(self) -> Iterator[tuple[np.ndarray, float]]:
        size = 0 if is_compressed(self.path) else self.path.stat().st_size
        for window in line_windows(self.path, self.encoding):
            yield window, min(len(window) / size, 1) if size else 0

    def _head(self) -> bytes:
        window = next(self._windows())[0]
        try:
            check_line_length(window)
        except ParseError as error:
            raise InputError(f"{self.path}:1: {error}") from None
        if b"\0" in window[:4].tobytes():
            raise InputError(f"{self.path}:1: {NOT_UTF8}")
        return window.tobytes()

    def _lines(self) -> Iterator[str]:
        with reading(self.path, self.encoding) as file:
            text = io.TextIOWrapper(file, "utf-8-sig", errors="replace")  # type: ignore[type-var]
            yield from iter(lambda: text.readline(MAX_LINE_BYTES), "")


class Parquet(TableFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._source = random_access(path)
        self._schema = self._open().schema_arrow
        self.names = self._schema.names

    def _open(self, as_codes: list[str] | None = None) -> pyarrow.parquet.ParquetFile:
        try:
            return pyarrow.parquet.ParquetFile(self._source, read_dictionary=as_codes, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.path}: this is no whole Parquet file ({error}). Export it again.")

    def pieces(self, names: Collection[str], rows: int = 0) -> Iterator[tuple[pa.Table, float]]:
        texts = [field.name for field in self._schema if field.type in (pa.string(), pa.large_string())]
        file = self._open([name for name in texts if name in names])
        try:
            for batch in file.iter_batches(rows or _piece_rows(names), columns=list(names)):
                yield _plain(batch), len(batch) / file.metadata.num_rows
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def sample(self) -> pa.Table:
        return next(self.pieces(self.names, SAMPLE_ROWS), [self._schema.empty_table()])[0]


class Feather(TableFile):
    """Arrow's own format, as a file or as a stream."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._source = random_access(path)
        self.names = next(self._batches())[0].column_names

    def _batches(self) -> Iterator[tuple[pa.RecordBatch, float]]:
        """Each with its share of the file. The first is empty, and gives the columns."""
        try:
            with pa.input_stream(self._source, compression=None) as source:
                is_file = source.read(6) == b"ARROW1"
                source.seek(0)
                reader = pa.ipc.open_file(source) if is_file else pa.ipc.open_stream(source)
                yield pa.record_batch([pa.nulls(0, each) for each in reader.schema.types], reader.schema), 0
                count = reader.num_record_batches if is_file else 0
                for batch in map(reader.get_batch, range(count)) if is_file else reader:
                    yield batch, 1 / count if count else 0
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{self.path}: this is no whole Feather file ({error}). Export it again."
            ) from None

    def pieces(self, names: Collection[str]) -> Iterator[tuple[pa.Table, float]]:
        rows = _piece_rows(names)
        for batch, share in self._batches():
            for start in range(0, len(batch), rows):
                piece = batch.select(list(names))[start : start + rows]
                yield _plain(piece), share * len(piece) / len(batch)

    def sample(self) -> pa.Table:
        first = next(self.pieces(self.names), None)
        return first[0][:SAMPLE_ROWS] if first else _plain(next(self._batches())[0])


class Partitioned(TableFile):
    """A file with further columns, each of one value, that the names of its folders give."""

    def __init__(self, file: TableFile, partition: Mapping[str, str | None]) -> None:
        super().__init__(file.path)
        self._file, self.fixed_columns, self.separator = file, file.fixed_columns, file.separator
        self._values = {name: value for name, value in partition.items() if name not in file.names}
        self.names = [*file.names, *self._values]

    def _stored(self, names: Collection[str]) -> list[str]:
        return [name for name in names if name not in self._values] or self._file.names[:1]

    def _filled(self, table: pa.Table) -> pa.Table:
        for name, value in self._values.items():
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        return table

    def pieces(self, names: Collection[str]) -> Iterator[tuple[Any, float]]:
        return self._file.pieces(self._stored(names))

    def parse(self, piece: Any, names: Collection[str], numeric: Collection[str] = ()) -> pa.Table:
        return self._filled(self._file.parse(piece, self._stored(names), numeric))

    def locate(self, row: int) -> str:
        return self._file.locate(row)

    def sample(self) -> pa.Table:
        return self._filled(self._file.sample())


class InMemory(TableFile):
    def __init__(self, name: Path, table: pa.Table) -> None:
        super().__init__(name)
        self._table, self.names = table, table.column_names

    def pieces(self, names: Collection[str]) -> Iterator[tuple[pa.Table, float]]:
        rows = _piece_rows(names)
        for start in range(0, len(self._table), rows):
            yield self._table[start : start + rows], min(rows / len(self._table), 1)

    def sample(self) -> pa.Table:
        return self._table[:SAMPLE_ROWS]


def random_access(path: Path) -> str | pa.Buffer:
    """What a reader that seeks can open: the path, or the content of a compressed file."""
    with reading(path) as file:
        return pa.py_buffer(file.read()) if is_compressed(path) else str(path.resolve())


def _plain(batch: pa.RecordBatch) -> pa.Table:
    return pa.Table.from_arrays([_plain_column(column) for column in batch.columns], batch.column_names)


def _plain_column(column: pa.Array) -> pa.Array:
    """UUIDs and string views become text, since few of Arrow's functions take them."""
    if column.type in (pa.uuid(), pa.binary(16)):
        ids = column.cast(pa.binary(16)).dictionary_encode()
        texts = [str(uuid.UUID(bytes=each)) for each in ids.dictionary.to_pylist()]
        return pa.array(texts, pa.string()).take(ids.indices)
    if column.type == pa.string_view():
        return column.cast(pa.large_string())
    if getattr(column.type, "value_type", None) != pa.string_view():
        return column
    if pa.types.is_dictionary(column.type):
        return _plain_column(column.dictionary).take(column.indices)
    return column.cast(pa.large_list(pa.large_string()))


def _piece_rows(names: Collection[str]) -> int:
    return max(SAMPLE_ROWS, (1 << 21) // len(names))
