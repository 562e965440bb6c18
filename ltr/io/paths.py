"""Which files a path stands for, and which format each is in."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ltr.errors import InputError
from ltr.files import extension, reading

TABLE_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "delimited"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
}
_SKIPPED = re.compile(r"(^|/)([._]|(readme|license)[^/]*$)", re.IGNORECASE)
_LETOR_EXTENSIONS = (".txt", ".letor", ".svm", ".libsvm", ".svmlight", ".dat", "")


def format_of(path: Path) -> str:
    """By the extension, or failing that by how the file begins."""
    if known := TABLE_FORMATS.get(extension(path)):
        return known
    if not path.is_file():
        return "letor"
    with reading(path) as file:
        start = file.readline(4096).removeprefix(b"\xef\xbb\xbf")
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(b"{"):
        return "jsonl"
    is_header = re.match(rb'"?[A-Za-z_][^:\0]*[\t,;][^:\0]*$', start)
    return "delimited" if is_header else "letor"


def data_files(paths: Sequence[Path]) -> list[Path]:
    """The paths, with each folder replaced by its shards."""
    files = [file for path in paths for file in (_shards(path) if path.is_dir() else [path])]
    file, times = Counter(file.resolve() for file in files).most_common(1)[0]
    if times > 1:
        raise InputError(f"{file} is named {times} times, which would repeat its rows. Name it once.")
    return files


def _shards(folder: Path) -> list[Path]:
    """Hidden files and markers such as `_SUCCESS` are skipped, and `part-10` follows `part-9`."""
    from pyarrow.fs import FileSelector, LocalFileSystem

    listed = LocalFileSystem().get_file_info(FileSelector(str(folder.absolute()), recursive=True))
    names = [Path(entry.path).relative_to(folder.absolute()) for entry in listed if entry.is_file]
    visible = [folder / name for name in names if not _SKIPPED.search(name.as_posix())]
    shards = [path for path in visible if extension(path) in TABLE_FORMATS]
    shards = shards or [path for path in visible if extension(path) in _LETOR_EXTENSIONS]
    if not shards:
        raise InputError(f"{folder}: the folder holds no data files. Name the files themselves.")
    listing = " ".join(str(path.relative_to(folder)).lower() for path in shards)
    if "train" in listing and re.search(r"(?<![a-z])(test|val|dev)", listing):
        cause = "the folder holds both training and held-out files, which would be read as one"
        raise InputError(f"{folder}: {cause}. Name each file with --data, --valid or --test.")
    return sorted(shards, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
