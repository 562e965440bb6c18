"""A model as one safetensors file. Nothing is pickled."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ltr.config import Config
from ltr.errors import InputError
from ltr.files import write_bytes
from ltr.models.scorer import Facts, Scorer

MODEL_FILE = "model.safetensors"
FORMAT_VERSION = 1


def save_model(scorer: Scorer, path: Path) -> None:
    header = {"config": scorer.config.model_dump(mode="json"), "facts": asdict(scorer.facts)}
    save_tensors(path, "model", header, scorer.state_dict())


def model_path(path: Path) -> Path:
    """`path` is a run folder or its model file."""
    return path / MODEL_FILE if path.is_dir() else path


def load_model(path: Path) -> Scorer:
    path = model_path(path)
    header, tensors = load_tensors(path, "model")
    try:
        with torch.random.fork_rng(devices=[]):
            scorer = Scorer(
                Config.model_validate(header["config"]), TypeAdapter(Facts).validate_python(header["facts"])
            )
        scorer.load_state_dict(tensors)
    except (KeyError, ValueError, RuntimeError):
        raise InputError(f"{path}: its weights and settings do not fit together. Copy it again.") from None
    return scorer


def save_tensors(path: Path, kind: str, header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    # One metadata entry, because the order of several would vary and with it the file's bytes.
    metadata = {"ltr": json.dumps({"kind": kind, "format": FORMAT_VERSION} | header)}
    write_bytes(
        path, save({name: tensor.detach().cpu().clone() for name, tensor in tensors.items()}, metadata)
    )


def load_tensors(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Name a run folder, or the {MODEL_FILE} in one.")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("ltr", "{}"))
            if not isinstance(header, dict) or header.get("kind") != kind:
                raise InputError(f"{path}: this is no {kind} file of ltr. Name one that `ltr train` wrote.")
            if header.get("format") != FORMAT_VERSION:
                raise InputError(
                    f"{path}: it has format {header.get('format')}, and this ltr reads up to "
                    f"{FORMAT_VERSION}. Upgrade ltr."
                )
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError, OSError) as error:
        raise InputError(
            f"{path}: it is cut short or is no safetensors file ({error}). Copy it again."
        ) from None
