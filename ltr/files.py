"""Reading files with clear errors, and writing them whole or not at all."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, cast

from ltr.errors import InputError, RunError, some

PARTIAL = ".partial"


def _open_zstd(file: Any, mode: Any) -> Any:
    # Unlike the other formats, it has no checksum unasked, and damage would pass for other numbers.
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1} if mode == "wb" else {}
    return zstd.ZstdFile(file, mode, options=options)


@contextmanager
def _open_zip(file: Any, mode: str) -> Iterator[Any]:
    with zipfile.ZipFile(file, "r" if mode == "rb" else "w", zipfile.ZIP_DEFLATED) as archive:
        if mode == "rb":
            names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX/)", name)]
            if len(names) != 1:
                raise InputError(f"{file}: it holds {len(names)} files, not one ({some(names)}). Unpack it.")
            try:
                member = archive.open(names[0])
            except RuntimeError as error:  # It has a password, or an unusual compression.
                raise zipfile.BadZipFile(error) from None
        else:  # `writing` opens `.NAME.zip.PID.partial`.
            member = archive.open(Path(file.name).name[1:].rsplit(".", 3)[0], "w", force_zip64=True)
        with member:
            yield member


_COMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": partial(gzip.open, compresslevel=4),
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zip": _open_zip,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSORS


def uncompressed_name(path: Path) -> Path:
    return path.with_suffix("") if is_compressed(path) else path


def extension(path: Path) -> str:
    """The extension that tells the format: `.csv` for `a.CSV.gz`."""
    return uncompressed_name(path).suffix.lower()


def total_bytes(paths: Iterable[Path]) -> int | None:
    """How much reading the files will give, where that is known beforehand."""
    sizes = [path.stat().st_size if path.is_file() and not is_compressed(path) else 0 for path in paths]
    return sum(sizes) if all(sizes) else None


@contextmanager
def reading(path: Path, encoding: str = "utf-8") -> Iterator[io.BufferedIOBase]:
    """Open a file for its bytes, decompressed as its name says. Text in `encoding` comes as UTF-8."""
    try:
        with _COMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield cast(io.BufferedIOBase, file if encoding == "utf-8" else _transcoded(file, encoding))
    except UnicodeError as error:
        raise InputError(f"{path}: this is not {encoding} text ({error}). Change data.encoding.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"{path}: {cause}. Check the path.") from None
        raise InputError(f"{path}: cannot be decompressed ({error}). Copy it again, or rename it.") from None


def _transcoded(file: Any, encoding: str) -> io.BufferedReader:
    import pyarrow

    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"data.encoding: {encoding!r} is no encoding. Give one such as cp1252.") from None
    return io.BufferedReader(
        pyarrow.transcoding_input_stream(pyarrow.PythonFile(file, "r"), encoding, "utf-8")
    )


def read_text(path: Path) -> str:
    with reading(path) as file:
        content = file.read()
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


@contextmanager
def writing(path: Path) -> Iterator[io.BufferedIOBase]:
    """Write beside `path`, compressed as its name says, and move there only when all is on disk."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    compressor = _COMPRESSORS.get(path.suffix.lower())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as raw:
                with compressor(raw, "wb") if compressor else nullcontext(raw) as file:
                    yield file
                raw.flush()
                os.fsync(raw.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        remedy = "Files written earlier are intact. Check the folder and its free space."
        raise RunError(f"cannot write {path}: {error.strerror or error}. {remedy}") from None


def write_bytes(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


def check_output(path: Path, inputs: Iterable[Path], overwrite: bool, option: str = "--overwrite") -> None:
    """Refuse, before any work is done, to replace a file unasked or an input at all."""
    inside = path.resolve().parents
    for source in filter(Path.exists, inputs):
        if source.resolve() in inside:  # Even a new file would be read as a shard the next time.
            raise InputError(f"{path} is in {source}, which is an input of this command. Write elsewhere.")
        if path.exists() and path.samefile(source):
            raise InputError(f"{path} is an input of this command. Write to another file.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Write to another file, or pass {option}.")
