"""The summary of a dataset that `ltr inspect` gives."""

from collections import defaultdict
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.data.digests import row_digests
from ltr.data.leaks import find_leaks
from ltr.data.matrix import PROGRAM_BYTES
from ltr.data.splits import shared_queries
from ltr.io.read import read_dataset
from ltr.io.request import Request
from ltr.metrics import Evaluator
from ltr.report.floors import lists_to_screen, single_features

Summary = dict[str, Any]
_BLOCK_CELLS = 1 << 18
_MAX_BARS = 12
_BEST_SHOWN = 5
_BYTES_PER_ROW = 60


def inspect(config: Config) -> Summary:
    files = config.data
    data = read_dataset(files.train, files, Request(labels=not files.preferences, training=True))
    schema = data.table.schema
    quantiles = np.quantile(data.lengths, [0, 0.5, 0.95, 1], method="inverted_cdf").tolist()
    sizes = {name: len(values) for name, _, values in data.table.columns() if values is not None}
    summary: Summary = {
        "lists": len(data),
        "rows": len(data.rows),
        "features": len(schema.names()),
        "categorical": {name: sizes[name] for name in schema.names("categorical")},
        "kinds": schema.by_kind(),
        "lengths": dict(zip(("min", "median", "p95", "max"), quantiles, strict=True)),
        "labels": {} if files.preferences else _histogram(data.labels),
        "lists_that_teach_nothing": int((~data.has_distinct_labels).sum()),
        "leaks": [] if files.preferences else [asdict(leak) for leak in find_leaks(data)],
    }
    summary |= _uninformative_features(data) | _floors(data, config)

    plain = config.with_data(preferences=None).data
    held_out = {name: paths for name, paths in (("valid", files.valid), ("test", files.test)) if paths}
    others = {name: read_dataset(held_out[name], plain, Request(schema, labels=False)) for name in held_out}
    own_rows = row_digests(data) if others else np.empty(0)
    summary["overlap"] = {}
    for name, other in others.items():
        queries = len(shared_queries(data, other))
        identical = int(np.isin(row_digests(other), own_rows).sum())
        summary["overlap"][name] = {"queries": queries, "identical_rows": identical, "rows": len(other.rows)}
    held = sum(each.table.features.nbytes for each in (data, *others.values()))
    needed = PROGRAM_BYTES + held + data.table.features.nbytes / 2 + _BYTES_PER_ROW * len(data.rows)
    return summary | {"training_memory_gb": round(needed / 1e9, 2)}


def _histogram(labels: np.ndarray) -> dict[str, int]:
    values, counts = np.unique(labels, return_counts=True)
    if len(values) <= _MAX_BARS:
        return {f"{value:g}": int(count) for value, count in zip(values, counts, strict=True)}
    counts, edges = np.histogram(labels.astype(np.float64), 10)
    bins = [f"{low:.6g} to {high:.6g}" for low, high in pairwise(edges)]
    return dict(zip(bins, counts.tolist(), strict=True))


def _blocks(data: Dataset) -> list[np.ndarray]:
    features = data.table.features
    step = max(_BLOCK_CELLS // max(features.shape[1], 1), 1)
    return [features[start : start + step] for start in range(0, len(features), step)]


def _uninformative_features(data: Dataset) -> Summary:
    names, random = np.array(data.table.schema.names(), object), np.random.default_rng(0)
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


def _bits(values: np.ndarray) -> np.ndarray:
    return (values + np.float32(0)).view(np.uint32).astype(np.uint64)  # -0 becomes 0.


def _floors(data: Dataset, config: Config) -> Summary:
    summary: Summary = {
        "metric": config.metrics[0],
        "screened_lists": 0,
        "constant_scores": None,
        "best_features": [],
    }
    if not data.has_distinct_labels.any():
        return summary
    screened, evaluator = lists_to_screen(data), Evaluator().configured(config)
    return summary | {
        "screened_lists": len(screened),
        "constant_scores": float(np.nan_to_num(evaluator.mean(screened, np.zeros(len(screened.rows))))),
        "best_features": [asdict(each) for each in single_features(screened, evaluator)[:_BEST_SHOWN]],
    }
