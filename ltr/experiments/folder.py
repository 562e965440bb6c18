"""The folder in which a comparison or a search keeps its finished work."""

from pathlib import Path

from ltr.errors import InputError
from ltr.files import write_bytes
from ltr.training.folder import RunFolder


def work_folder(command: str, out: Path | None, resume: bool, make: bool = True) -> Path:
    """Without `make`, it only checks that the folder is free."""
    marker = f".ltr-{command}"
    folder = out or (RunFolder.newest(marker) if resume else RunFolder.new(f"{command}-")).path
    if (folder / marker).exists():
        if not resume:
            raise InputError(f"{folder} holds earlier work. Pass --resume to continue it, or another --out.")
    elif folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Pass another --out.")
    if make:
        write_bytes(folder / marker, b"")
    return folder
