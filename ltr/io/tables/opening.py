"""Open a table file by its format."""

from pathlib import Path

from ltr.config import DataConfig
from ltr.data.table import Schema, name_key
from ltr.errors import InputError
from ltr.io.paths import Shard, format_of
from ltr.io.tables.delimited import Delimited
from ltr.io.tables.formats import Feather, Parquet, Partitioned, TableFile
from ltr.io.tables.json_lines import open_json
from ltr.io.tables.names import USUAL_NAMES
from ltr.io.tables.workbook import Workbook


def open_table(path: Path, config: DataConfig, schema: Schema | None = None) -> TableFile:
    known = filter(None, [config.query, schema.roles.get("query") if schema else None])
    file = _open(path, set(map(name_key, known)).union(*USUAL_NAMES["query"]), config.encoding)
    return Partitioned(file, path.partition) if isinstance(path, Shard) and path.partition else file


def _open(path: Path, query_names: set[str], encoding: str) -> TableFile:
    kind = format_of(path)
    if kind == "parquet":
        return Parquet(path)
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if kind == "feather":
        return Feather(path)
    if kind == "workbook":
        return Workbook(path, query_names)
    return open_json(path, encoding) if kind == "json" else Delimited(path, query_names, encoding)
