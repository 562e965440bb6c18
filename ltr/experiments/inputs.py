"""The content of the files that a training reads besides its data, for the keys of stored results."""

import ast
import sys
from hashlib import blake2b, file_digest
from importlib.util import resolve_name
from pathlib import Path

from ltr import own
from ltr.config import Config
from ltr.files import reading
from ltr.models.checkpoint import MODEL_FILE
from ltr.models.pretrained.source import read_pretrained


def input_digests(config: Config) -> list[str]:
    """Of `train.init`'s model, the pretrained models, and the source of the user's own parts."""
    files = set[Path]()
    named = {term.name: "loss.name" for term in config.loss.terms} | {config.model.type: "model.type"}
    named |= {metric.partition("@")[0]: "metrics" for metric in config.metrics}
    for name in filter(own.is_own, named):
        own.imported(own.allow(name), named[name])
        module = name.partition(":")[0]
        _add_sources(module, module.partition(".")[0], files)
    if init := config.train.init:
        files.add(init / MODEL_FILE if init.is_dir() else init)
    return sorted(map(_digest, files)) + pretrained_digests(config)


def pretrained_digests(config: Config) -> list[str]:
    return [] if config.train.init else [read_pretrained(name)["digest"] for name in config.model.pretrained]


def _digest(path: Path) -> str:
    with reading(path) as file:
        return file_digest(file, blake2b).hexdigest()


def _add_sources(name: str, package: str, files: set[Path]) -> None:
    """Add a module of the user's, and those of theirs that it imports."""
    module, top = sys.modules.get(name), name.partition(".")[0]
    path = Path(getattr(module, "__file__", None) or "")
    is_library = top in (*sys.stdlib_module_names, "ltr") or {"site-packages", "dist-packages"} & {
        *path.parts
    }
    if not module or path.suffix != ".py" or path in files or (is_library and top != package):
        return
    files.add(path)
    for node in ast.walk(ast.parse(path.read_bytes())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), module.__package__)
            names = [parent, *(f"{parent}.{each}" for each in names)]
        for each in names:
            _add_sources(each, package, files)
