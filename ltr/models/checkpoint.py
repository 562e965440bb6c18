"""A model, or a run's state, as one safetensors file. Nothing is pickled."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ltr.config import DataConfig
from ltr.data.splits import Splits, fingerprint
from ltr.data.table import Schema
from ltr.errors import InputError
from ltr.files import write_bytes
from ltr.models.format1 import migrate
from ltr.models.scorer import Scorer
from ltr.models.spec import ModelSpec

MODEL_FILE = "model.safetensors"
FORMAT_VERSION = 2
_REFERENCE = "tensor"


def save_model(model: Scorer, path: Path) -> None:
    write_bytes(path, model_bytes(model))


def model_bytes(model: Scorer) -> bytes:
    """The fitted state goes among the tensors, since safetensors limits the size of its header."""
    tensors = dict(model.state_dict())

    def as_reference(array: np.ndarray) -> dict[str, str]:
        tensors[name := f"fitted.{len(tensors)}"] = torch.from_numpy(array)
        return {_REFERENCE: name}

    fitted = json.dumps(model.spec.fitted, default=as_reference).encode()
    tensors["fitted"] = torch.frombuffer(bytearray(fitted), dtype=torch.uint8)
    spec = asdict(replace(model.spec, fitted=None))
    return _as_bytes("model", {"spec": spec, "config": model.record, "history": model.history}, tensors)


def load_model(path: Path) -> Scorer:
    """`path` is a run folder or a model file."""
    path = path / MODEL_FILE if path.is_dir() else path
    try:
        header, tensors = load_tensors(path, "model")
        spec = TypeAdapter(ModelSpec).validate_python(header["spec"])

        def dereference(value: dict[str, Any]) -> Any:
            return tensors.pop(value[_REFERENCE]).numpy() if _REFERENCE in value else value

        if "fitted" in tensors:
            spec = replace(
                spec, fitted=json.loads(tensors.pop("fitted").numpy().tobytes(), object_hook=dereference)
            )
        with torch.random.fork_rng(devices=[]):
            model = Scorer(spec, header.get("config", {}))
        model.load_state_dict(tensors)
        model.history = header.get("history", [])
    except InputError:
        raise
    except KeyError, TypeError, ValueError, RuntimeError:
        raise InputError(f"{path}: its weights and settings do not fit together. Copy it again.") from None
    return model


def schema_of(path: Path | None) -> Schema | None:
    """The columns that the model at `path` takes, if there is one."""
    return load_model(path).spec.schema if path else None


def has_same_data(header: dict[str, Any], splits: Splits, config: DataConfig) -> bool:
    """Whether a resume file's header is of these splits. A migration may bring its own check."""
    if callable(check := header.get("same_data")):
        return bool(check(splits, config))
    return bool(header["data"] == fingerprint([splits.train, splits.valid]))


def save_tensors(path: Path, kind: str, header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    write_bytes(path, _as_bytes(kind, header, tensors))


def _as_bytes(kind: str, header: dict[str, Any], tensors: dict[str, Tensor]) -> bytes:
    # One metadata entry, because the order of several would vary and with it the file's bytes.
    metadata = {"ltr": json.dumps({"kind": kind, "format": FORMAT_VERSION} | header)}
    return save({name: each.detach().cpu().clone() for name, each in tensors.items()}, metadata)


def load_tensors(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and the tensors of a "model" or "resume" file, in today's format."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Name a run folder, or the {MODEL_FILE} in one.")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("ltr", "{}"))
            if not isinstance(header, dict) or header.get("kind") != kind:
                raise InputError(f"{path}: this is no {kind} file of ltr. Name one that `ltr train` wrote.")
            if (version := header.get("format")) not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"{path}: it has format {version}, and this ltr reads up to {FORMAT_VERSION}. Upgrade."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError, OSError) as error:
        message = f"{path}: it is cut short or is no safetensors file ({error}). Copy it again."
        raise InputError(message) from None
    return (header, tensors) if version == FORMAT_VERSION else migrate(header, tensors)
