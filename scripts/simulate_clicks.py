"""Simulate biased clicks over judged LETOR parts S1 to S5, and measure true NDCG@10 on five folds.

    python scripts/simulate_clicks.py FOLDER SHOWINGS [EPOCHS]

A poor ranker, one middling feature with noise, orders each showing. Users examine position p with
probability 1 / p, and click what they examine with a probability from 0.05 for grade 0 to 1 for the top one.
"""

import sys
from collections import defaultdict
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from ltr import Ranker
from ltr.config import Config
from ltr.data.dataset import Dataset
from ltr.experiments.folds import folds_of
from ltr.io.read import read_dataset
from ltr.metrics import Evaluator, ranks
from ltr.metrics.statistics import Estimate
from ltr.report.floors import SingleFeature, single_features

NOISE = 0.25


def features_of(data: Dataset) -> pd.DataFrame:
    return pd.DataFrame(data.table.features[data.rows], columns=list(data.table.schema.names()))


def click_log(
    judged: Dataset, logger: SingleFeature, showings: int, random: np.random.Generator
) -> pd.DataFrame:
    shown = judged.select(np.tile(np.arange(len(judged)), showings))
    scores = pd.Series(logger.scores(shown)).rank(pct=True).to_numpy() + NOISE * random.normal(
        size=len(shown.rows)
    )
    position = ranks(scores, shown.offsets)
    attraction = 0.05 + 0.95 * (2**shown.labels - 1) / (2 ** judged.labels.max() - 1)
    liked = random.random(len(position)) < attraction
    return features_of(shown).assign(
        qid=np.repeat([f"{query}/{at}" for at, query in enumerate(shown.queries)], shown.lengths),
        position=position,
        propensity=1 / position,
        liked=liked,
        click=liked & (random.random(len(position)) < 1 / position),
    )


def neural(
    training: dict[str, int],
    train: pd.DataFrame,
    valid: pd.DataFrame,
    test: Dataset,
    label: str,
    **roles: str,
) -> np.ndarray:
    ranker = Ranker(
        data={"features": list(test.table.schema.names()), "position": None} | roles, train=training
    )
    ranker.fit(train, label, qid="qid", eval_set=[(valid, label)], eval_qid=["qid"])
    return ranker.predict(features_of(test), qid=test.queries.repeat(test.lengths))


def trees(train: pd.DataFrame, valid: pd.DataFrame, test: Dataset, corrected: bool) -> np.ndarray:
    def dataset(log: pd.DataFrame, **more: object) -> lightgbm.Dataset:
        sizes = log.groupby("qid", sort=False).size()
        return lightgbm.Dataset(log[list(test.table.schema.names())], log.click, group=sizes, **more)

    learned = dataset(train, position=train.position.to_numpy(np.int32) if corrected else None)
    # Stopping on biased clicks would undo the correction, so the corrected trees get all their rounds.
    stop = [] if corrected else [lightgbm.early_stopping(50, verbose=False)]
    settings = {"objective": "lambdarank", "eval_at": [10], "verbose": -1}
    return lightgbm.train(settings, learned, 100, [dataset(valid)], callbacks=stop).predict(features_of(test))


def main(folder: Path, showings: int, epochs: int | None = None) -> None:
    random, results = np.random.default_rng(0), defaultdict(list)
    training = {"epochs": epochs} if epochs else {}
    for fold in folds_of(read_dataset([folder]), Config(), 5):
        assert fold.valid is not None and fold.test is not None
        candidates = single_features(fold.train, Evaluator())
        logger = candidates[len(candidates) // 2]
        parts = *(click_log(part, logger, showings, random) for part in (fold.train, fold.valid)), fold.test
        scores = {
            "ltr, unbiased clicks": neural(training, *parts, "liked"),
            "ltr, raw clicks": neural(training, *parts, "click"),
            "ltr, `data.position`": neural(training, *parts, "click", position="position"),
            "ltr, `data.propensity`": neural(training, *parts, "click", propensity="propensity"),
            "LightGBM, raw clicks": trees(*parts, corrected=False),
            "LightGBM, `position`": trees(*parts, corrected=True),
            "the logging feature": logger.scores(fold.test),
        }
        for name, values in scores.items():
            results[name].append(Evaluator().per_query(fold.test, values))
    pooled = {name: np.concatenate(values) for name, values in results.items()}
    unbiased, raw, corrected, *_ = pooled.values()
    print("| | true NDCG@10 | against `data.position` | of the loss regained |\n|---|---|---|---|")
    for name, values in pooled.items():
        regained = np.nanmean(values - raw) / np.nanmean(unbiased - raw)
        print(f"| {name} | {np.nanmean(values):.4f} | {Estimate.of(values - corrected):+} | {regained:.0%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
