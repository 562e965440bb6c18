"""Open a table file by its format."""

from pathlib import Path

from ltr.config import DataConfig
from ltr.data.table import Schema, name_key
from ltr.errors import InputError
from ltr.io.paths import format_of
from ltr.io.tables.delimited import Delimited
from ltr.io.tables.formats import Parquet, TableFile
from ltr.io.tables.json_lines import JsonLines
from ltr.io.tables.names import USUAL_NAMES


def open_table(path: Path, config: DataConfig, schema: Schema | None = None) -> TableFile:
    kind = format_of(path)
    if kind == "parquet":
        return Parquet(path)
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if kind == "jsonl":
        return JsonLines(path)
    known = filter(None, [config.query, schema.roles.get("query") if schema else None])
    return Delimited(path, set(map(name_key, known)).union(*USUAL_NAMES["query"]))
