"""pandas, polars and Arrow frames to a Table."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ltr.config import DataConfig
from ltr.data.table import Schema, Table, name_key
from ltr.errors import InputError
from ltr.io.arrays import coded_queries, column_names
from ltr.io.request import Request
from ltr.io.tables.formats import InMemory
from ltr.io.tables.names import USUAL_NAMES, Header
from ltr.io.tables.reader import read_tables

_QUERY = "ltr_query"
_MAX_COPIED_ROWS = 5000  # Up to here, to copy all columns of a type is quicker than to make a Series of each.


def table_from_frame(frame: Any, labels: Any, queries: Any, config: DataConfig, request: Request) -> Table:
    """`labels` and `queries` hold a value a row, or name a column. Values of labels are not read here."""
    arrow, is_named = _arrow(frame), isinstance(labels, str | dict)
    if not len(arrow):
        raise InputError("X has no rows. Give one for each document.")
    label = labels if is_named and not config.outcomes else config.label
    if not (is_named or label or labels is None or request.schema):
        label = _holding(arrow, labels, "label")
    query, coded = queries, None
    if not isinstance(queries, str):
        coded = coded_queries(queries, len(arrow))
        if not (query := None if request.schema else _holding(arrow, queries, "query")):
            # The name of a Series is remembered, so that `predict` can find that column.
            own, header = _name_of(queries), Header(arrow.column_names, "X")
            query = own if own and not (request.schema or header.find(own)) else _QUERY
            arrow = arrow.append_column(query, pa.array(coded.codes))
    categories = [field.name for field in arrow.schema if pa.types.is_dictionary(field.type)]
    by_name = is_named or bool(config.preferences)
    request = replace(request, labels=is_named, by_name=by_name, categories=categories)
    config = config.model_copy(update={"query": query, "label": label})
    table = read_tables([InMemory(Path("X"), arrow)], config, request)
    return replace(table, queries=coded or table.queries)


def query_column(frame: Any, schema: Schema) -> str | None:
    """The one that the model was trained with, or else the only one with a clear name."""
    header, usual = Header(column_names(frame), "X"), USUAL_NAMES["query"][0]
    found = [name for name in header.names if name_key(name) in usual]
    return header.find(schema.roles.get("query")) or (found[0] if len(found) == 1 else None)


def _name_of(values: Any) -> str | None:
    return name if isinstance(name := getattr(values, "name", None), str) else None


def _holding(arrow: pa.Table, values: Any, role: str) -> str | None:
    """The column that these values were taken from, which must not be a feature as well."""
    keys = {name_key(_name_of(values) or "")}.union(*USUAL_NAMES[role])
    names = (name for name in Header(arrow.column_names, "X").names if name_key(name) in keys)
    return next((name for name in names if np.array_equal(arrow[name].to_numpy(), np.asarray(values))), None)


def _arrow(frame: Any) -> pa.Table:
    try:
        if hasattr(frame, "iloc"):
            return _from_pandas(frame)
        table = pa.table(frame)
        # Arrow cannot compute on polars' dictionaries of string views.
        coded = pa.dictionary(pa.int32(), pa.large_string())

        def plain(stored: pa.DataType) -> pa.DataType:
            if pa.types.is_large_list(stored):
                return pa.large_list(plain(stored.value_type))
            return coded if pa.types.is_dictionary(stored) else stored

        fields = [each.with_type(plain(each.type)) for each in table.schema]
        return table.cast(pa.schema(fields))
    except InputError:
        raise
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"X cannot be read as a table ({error}). Give columns one name and type.") from None


def _from_pandas(frame: Any) -> pa.Table:
    """Arrow's `from_pandas` spends milliseconds on metadata that is not needed."""
    places, arrays = defaultdict(list), dict[int, pa.Array]()
    for at, dtype in enumerate(frame.dtypes.tolist()):
        if _is_numpy_number(dtype) and len(frame) <= _MAX_COPIED_ROWS:
            places[dtype].append(at)
    for each in places.values():
        columns = np.ascontiguousarray(frame.take(each, axis=1).to_numpy().T)
        arrays |= {at: pa.array(column, from_pandas=True) for at, column in zip(each, columns, strict=True)}
    names = list(map(str, frame.columns.tolist()))
    return pa.table(
        [arrays[at] if at in arrays else _array(name, frame.iloc[:, at]) for at, name in enumerate(names)],
        names=names,
    )


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu" and dtype.isnative and dtype.itemsize <= 8


def _array(name: str, column: Any) -> pa.Array:
    """A pandas column, dense and with text for its categories."""
    if _is_numpy_number(column.dtype):
        column = column.to_numpy()
    elif column.dtype.name == "category":
        column = column.cat.rename_categories(str)
    elif column.dtype.name.startswith("Sparse"):
        column = column.sparse.to_dense()
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"X: column {name!r} cannot be read ({error}). Cast it to one type.") from None
