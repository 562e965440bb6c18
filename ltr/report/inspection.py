"""The facts that `ltr inspect` gives."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from ltr.config import Config
from ltr.data.dataset import Dataset, Wanted
from ltr.data.leaks import find_leaks
from ltr.data.read import read_dataset
from ltr.data.splits import shared_queries
from ltr.report.floors import lists_to_screen, mean_of, single_features

Facts = dict[str, Any]
_BLOCK_CELLS = 1 << 18
_MOST_BARS = 12
_BEST_SHOWN = 5
_PROGRAM_BYTES, _BYTES_A_ROW = 0.6e9, 60


def inspect(config: Config) -> Facts:
    files = config.data
    data = read_dataset(files.train, files, Wanted(labels=not files.preferences, training=True))
    schema = data.source.schema
    quantiles = np.quantile(data.lengths, [0, 0.5, 0.95, 1], method="inverted_cdf").tolist()
    facts: Facts = {
        "lists": len(data),
        "rows": len(data.rows),
        "features": len(schema.features),
        "categorical": {
            name: len(column.values)
            for name, column in zip(schema.categorical, data.source.categories, strict=True)
        },
        "lengths": dict(zip(("min", "median", "p95", "max"), quantiles, strict=True)),
        "labels": {} if files.preferences else _histogram(data.labels),
        "lists_that_teach_nothing": int((~data.teaches).sum()),
        "leaks": [] if files.preferences else [asdict(leak) for leak in find_leaks(data)],
    }
    facts |= _idle_features(data) | _floors(data, config)

    plain = files.model_copy(update={"preferences": None, "label_file": None})
    others = {
        name: read_dataset(paths, plain, Wanted(schema, labels=False))
        for name, paths in (("valid", files.valid), ("test", files.test))
        if paths
    }
    own_rows = _row_hashes(data) if others else np.empty(0)
    facts["overlap"] = {
        name: {
            "queries": len(shared_queries(data, other)),
            "identical_rows": int(np.isin(_row_hashes(other), own_rows).sum()),
            "rows": len(other.rows),
        }
        for name, other in others.items()
    }
    held = sum(each.source.features.nbytes for each in (data, *others.values()))
    needed = _PROGRAM_BYTES + held + data.source.features.nbytes / 2 + _BYTES_A_ROW * len(data.rows)
    return facts | {"training_memory_gb": round(needed / 1e9, 2)}


def _histogram(labels: np.ndarray) -> dict[str, int]:
    values, counts = np.unique(labels, return_counts=True)
    if len(values) <= _MOST_BARS:
        return {f"{value:g}": int(count) for value, count in zip(values, counts, strict=True)}
    counts, edges = np.histogram(labels.astype(np.float64), 10)
    return {
        f"{low:.6g} to {high:.6g}": int(count)
        for low, high, count in zip(edges, edges[1:], counts, strict=False)
    }


def _blocks(data: Dataset) -> list[np.ndarray]:
    features = data.source.features
    step = max(_BLOCK_CELLS // max(features.shape[1], 1), 1)
    return [features[start : start + step] for start in range(0, len(features), step)]


def _idle_features(data: Dataset) -> Facts:
    names, random = np.array(data.source.schema.features, object), np.random.default_rng(0)
    missing, hashes = np.zeros(len(names), np.int64), np.zeros(len(names), np.uint64)
    low, high = np.full((2, len(names)), np.nan, np.float32)
    for block in _blocks(data):
        missing += np.isnan(block).sum(0)
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
        hashes += np.einsum("r,rf->f", random.integers(2**63, size=len(block), dtype=np.uint64), _bits(block))
    constant = (missing == len(data.rows)) | ((low == high) & (missing == 0))
    alike = defaultdict(list)
    for name, key in zip(names[~constant], hashes[~constant].tolist(), strict=True):
        alike[key].append(name)
    shares = missing / len(data.rows)
    return {
        "constant_features": names[constant].tolist(),
        "duplicate_features": [group for group in alike.values() if len(group) > 1],
        "mostly_missing_features": dict(zip(names[shares > 0.5], shares[shares > 0.5].tolist(), strict=True)),
    }


def _row_hashes(data: Dataset) -> np.ndarray:
    factors = np.random.default_rng(0).integers(2**63, size=data.source.features.shape[1], dtype=np.uint64)
    return np.concatenate([_bits(block) @ factors for block in _blocks(data)])


def _bits(values: np.ndarray) -> np.ndarray:
    bits: np.ndarray = (values + np.float32(0)).view(np.uint32).astype(np.uint64)  # -0 becomes 0.
    return bits


def _floors(data: Dataset, config: Config) -> Facts:
    if not data.teaches.any():
        return {
            "metric": config.metrics[0],
            "screened_lists": 0,
            "constant_scores": None,
            "best_features": [],
        }
    screened = lists_to_screen(data)
    best = single_features(screened, config)[:_BEST_SHOWN]
    return {
        "metric": config.metrics[0],
        "screened_lists": len(screened),
        "constant_scores": mean_of(screened, np.zeros(len(screened.rows)), config),
        "best_features": [
            {"name": each.name, "higher_is_better": each.higher_is_better, "result": each.result}
            for each in best
        ],
    }
