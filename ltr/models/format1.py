"""The migration from format 1, which no other module knows of."""

import re
import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ltr.config import DataConfig
from ltr.data.dataset import Dataset
from ltr.data.splits import Splits
from ltr.data.table import name_key
from ltr.feedback import Preferences
from ltr.models.spec import LABEL_SETTINGS

# Old and new parts of tensor names. The parameters are in the order of the optimizer's flat vectors.
_RENAMED = {
    "network.head": "head.weight",
    "network.embeddings": "encoder.embeddings",
    "network.layers": "backbone.layers",
    "network.attention.entry": "backbone.project",
    "network.attention.blocks": "backbone.blocks",
    ".ask.": ".qkv.",
    ".merge.": ".out.",
    ".widen.": ".feed_forward.0.",
    ".narrow.": ".feed_forward.2.",
    "network.cross": "backbone.cross",
    "examination.terms": "position_bias.terms",
    "examination.steps": "position_bias.steps",
    "examination.log_sharpness": "position_bias.log_sharpness",
    "network.offset": "head.offset",
    "transform.": "encoder.transform.",
    "noise_scale": "encoder.noise_scale",
}
_MUTED = "network.embeddings.muted"


def migrate(header: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    for name in [name for name in tensors if name.endswith("transform.scale")]:
        tensors[name.replace("transform.scale", "noise_scale")] = torch.ones_like(tensors[name])
    if header["kind"] == "resume":
        same_data = {"same_data": lambda splits, config: _checksum(splits, config) == header["data"]}
        return header | same_data, _state(tensors)
    config, facts, old = header["config"], header["facts"], header["facts"]["schema"]
    settings = config | config["data"] | facts
    columns = dict.fromkeys(old["features"], "numeric") | dict.fromkeys(old["categorical"], "categorical")
    # Format 1 took a column called `weight` for the lists' weights, unless it had another use.
    is_used = "weight" in map(name_key, [*columns, *config["data"]["ignore"], *old["roles"].values()])
    roles = old["roles"] if is_used else {"weight": "weight"} | old["roles"]
    # Every value of a vocabulary had an embedding, unless its column was muted and took row 0 throughout.
    tables = []
    for index, values in enumerate(facts["vocabularies"]):
        rows = np.arange(len(values) + 1)
        tables.append({"bag": index, "ids": rows[1:], "rows": 0 * rows if tensors[_MUTED][index] else rows})
    spec = {
        "schema": {"columns": columns, "roles": roles, "first_index": old["first_index"]},
        "architecture": config["model"],
        "fitted": {
            "numeric": {},
            "categorical": {"vocabularies": facts["vocabularies"]},
            "embeddings": tables,
        },
        "missing": facts["gaps"],
        "positions": facts["positions"],
        "label_settings": {key: value for key, value in config["data"].items() if key in LABEL_SETTINGS},
        "evaluator": {key: settings[key] for key in ("metrics", "convention", "top_label", "min_propensity")},
    }
    return header | {"spec": spec}, {
        _renamed(name): tensor for name, tensor in tensors.items() if name != _MUTED
    }


def _renamed(name: str) -> str:
    for old, new in _RENAMED.items():
        name = name.replace(old, new)
    return name


def _state(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Cut the optimizer's flat vectors into one tensor for each parameter."""
    best = {name.removeprefix("best."): each for name, each in tensors.items() if name.startswith("best.")}

    def order(name: str) -> list[Any]:
        parts = [index for index, old in enumerate(_RENAMED) if old in name]
        return [parts[0], *map(int, re.findall(r"\d+", name)), *parts[1:], name.endswith("bias")]

    buffers = [name for name in best if re.search("transform|muted|offset|noise", name)]
    parameters = sorted(best.keys() - buffers, key=order)
    sizes = {f"model.{_renamed(name)}": best[name].numel() for name in parameters}
    if rest := len(tensors["optimizer.weights"]) - sum(sizes.values()):  # SupCon's projection head.
        outputs = rest // (best["network.head"].numel() + 1)
        sizes |= {"objective.supcon.head.weight": rest - outputs, "objective.supcon.head.bias": outputs}
    state = {f"best.{_renamed(name)}": tensor for name, tensor in best.items()}
    state |= {f"model.{_renamed(name)}": best[name] for name in buffers}
    state |= {name.replace("contrast", "supcon"): tensors[name] for name in tensors if "contrast" in name}
    for vector in ("weights", "average", "mean", "square"):
        pieces = tensors[f"optimizer.{vector}"].split(list(sizes.values()))
        state |= {f"optimizer.{vector}.{name}": piece for name, piece in zip(sizes, pieces, strict=True)}
    return state | {"optimizer.steps": tensors["optimizer.steps"]}


def _checksum(splits: Splits, config: DataConfig) -> int:
    def of(data: Dataset) -> int:
        table, feedback, checksum = data.table, data.table.feedback, 0
        numbers = [getattr(feedback, name, None) for name in ("positions", "propensities")]
        numbers.append(table.extras.get(config.split_time or ""))
        numbers.insert(0 if config.weight else len(numbers), table.weights)
        codes = [column for _, column, dictionary in table.columns() if dictionary is not None]
        row_sums = table.blocks["numeric"].sums[0].astype(np.uint32)
        by_row = [row_sums, feedback.labels, table.keep, *numbers, *codes]
        arrays = [data.offsets, *(column[data.rows] for column in by_row if column is not None)]
        if isinstance(pairs := data.feedback, Preferences):
            arrays += [pairs.winners, pairs.losers, pairs.counts]
        for array in arrays:
            checksum = zlib.crc32(array.data, checksum)
        return checksum

    return zlib.crc32(repr([of(data) for data in (splits.train, splits.valid) if data]).encode())
