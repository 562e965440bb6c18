"""Which files a path stands for, and which format each is in."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from ltr.config import DataConfig
from ltr.errors import InputError
from ltr.files import extension, reading, uncompressed_name

TABLE_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "delimited"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".feather", ".arrow", ".ipc"], "feather"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
}
SIDECARS = (".query", ".group", ".keep", ".weight", ".position")
_SIGNATURES = {b"PAR1": "parquet", b"ARROW1": "feather", b"PK\3\4": "workbook", b"{": "json", b"[": "json"}
_HIDDEN = re.compile(r"\.|~\$|_[^=]*$")
_NOT_DATA = re.compile(
    r"(readme|license)(\.\w+)?|(.*[._-])?(manifest|metadata|schema)(\.json)?|(dataset_info|state)\.json"
    r"|.*\.(md|rst|pdf|html|png|log|py|ipynb|sh|sql|ya?ml|toml|crc|md5|sha256)",
    re.IGNORECASE,
)
_HELD_OUT = re.compile(r"(?<![a-z])(test(ing)?|val(i|id|idation)?|dev)(set|data)?(?![a-z])")


class Shard(Path):
    """A file in a folder of data, with the columns that Hive's `name=value` subfolders give it."""

    partition: Mapping[str, str | None] = {}


def format_of(path: Path) -> str:
    """By the extension, or failing that by how the file begins."""
    if known := TABLE_FORMATS.get(extension(path)):
        return known
    if not path.is_file():
        return "letor"
    with reading(path) as file:
        start = file.readline(4096).lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")
    if known := next((form for mark, form in _SIGNATURES.items() if start.startswith(mark)), None):
        return known
    is_table = re.match(rb'[",;\t]*[A-Za-z_][^:]*[\t,;][^:]*$|[\w.-]+([\t,;][^:#]*){2}', start)
    return "delimited" if is_table and not re.match(rb"[\d.-]+\s+(qid|\d+):", start) else "letor"


def sidecar(path: Path, *extensions: str) -> Path | None:
    """The file beside `path` whose name adds one of the extensions."""
    names = (Path(f"{base}{ending}") for base in (path, uncompressed_name(path)) for ending in extensions)
    return next(filter(Path.is_file, names), None)


def inputs_of(paths: Sequence[Path], config: DataConfig) -> list[Path]:
    """Every file and folder that reading `paths` may touch."""
    files = [file for path in paths for file in (_walk(path) if path.is_dir() else [path])]
    sidecars = [sidecar(file, ending) for file in files for ending in SIDECARS]
    return list(filter(None, [*paths, *files, *sidecars, config.preferences, config.label_file]))


def data_files(paths: Sequence[Path]) -> list[Path]:
    """The paths, with each folder replaced by its shards."""
    files = [file for path in paths for file in (_shards(path) if path.is_dir() else [path])]
    file, times = Counter(file.resolve() for file in files).most_common(1)[0]
    if times > 1:
        raise InputError(f"{file} is named {times} times, which would repeat its rows. Name it once.")
    return files


def _walk(folder: Path, above: Sequence[Path] = ()) -> Iterator[Path]:
    """All files but hidden ones and markers such as `_SUCCESS`. Links are followed."""
    if folder.resolve() in above:
        raise InputError(f"{folder}: it links to a folder that holds it. Remove the link.")
    try:
        paths = [path for path in folder.iterdir() if not _HIDDEN.match(path.name)]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check the path.") from None
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: it links to a file that is gone. Restore it, or remove the link.")
        yield from _walk(path, [*above, folder.resolve()]) if path.is_dir() else [path]


def _shards(folder: Path) -> list[Path]:
    """Any file that is not known to be something else is data. `part-10` follows `part-9`."""
    files = [path for path in _walk(folder) if path.stat().st_size and path.suffix not in SIDECARS]
    files = [path for path in files if not _NOT_DATA.fullmatch(path.name)]
    files.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
    if not files:
        raise InputError(f"{folder}: the folder holds no data files. Name the files themselves.")
    others = [path for path in files if format_of(path) == "letor"]
    if tables := others and sorted(set(files) - set(others)):
        odd, usual = (others, tables) if len(others) <= len(tables) else (tables, others)
        cause = f"its format is not that of {usual[0].name}"
        raise InputError(f"{odd[0]}: {cause}. Move it out of the folder, or start its name with `_`.")
    shared = os.path.commonpath(files)
    names = [str(path.relative_to(shared)).lower() for path in files]
    others_held_out = any(_HELD_OUT.search(name) for name in names if "train" not in name)
    if others_held_out and any("train" in name for name in names):
        cause = "the folder holds both training and held-out files, which would be read as one"
        raise InputError(f"{folder}: {cause}. Name each file with --data, --valid or --test.")
    return [_shard(path, folder) for path in files]


def _shard(path: Path, folder: Path) -> Shard:
    shard = Shard(path)
    pairs = [
        map(unquote, part.split("=", 1)) for part in path.parent.relative_to(folder).parts if "=" in part
    ]
    shard.partition = {name: None if text == "__HIVE_DEFAULT_PARTITION__" else text for name, text in pairs}
    return shard
