"""A ranker as a stage of a PyTerrier pipeline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyterrier as pt

from ltr.api.ranker import Ranker


class PyTerrierStage(pt.Estimator):
    """Reranks a result frame. Unlike `pt.ltr.apply_learned_model`, it tells the ranker each row's query.

    Args:
        ranker: A new or a fitted `Ranker`. By default, a new one with the default model.
        columns: The frame's columns to learn from, which may be text or of any other kind. The entries of
            `features` become the columns `features_0`, `features_1` and so on.
    """

    def __init__(self, ranker: Ranker | None = None, columns: Sequence[str] = ("features",)) -> None:
        self.ranker, self.columns = ranker or Ranker(), columns

    def fit(self, train: Any, train_qrels: Any, valid: Any = None, valid_qrels: Any = None) -> None:
        """A document without a judgment is not relevant."""
        held_out: dict[str, Any] = {}
        if valid is not None and valid_qrels is not None and len(valid):
            held_out = {
                "eval_set": [(self._table(valid), _labels(valid, valid_qrels))],
                "eval_qid": [valid["qid"]],
            }
        self.ranker.fit(self._table(train), _labels(train, train_qrels), qid=train["qid"], **held_out)

    def transform(self, results: Any) -> Any:
        """The results with new scores, sorted by rank within each query."""
        pt.validate.result_frame(results, extra_columns=list(self.columns), context=self)
        scores = (
            self.ranker.predict(self._table(results), qid=results["qid"]) if len(results) else np.empty(0)
        )
        return pt.model.add_ranks(results.assign(score=scores.astype(np.float64))).sort_values(
            ["qid", "rank"]
        )

    def _table(self, results: Any) -> Any:
        table = results[[name for name in self.columns if name != "features"]].reset_index(drop=True)
        if "features" in self.columns:
            features = type(table)(np.stack(results["features"].to_numpy())).add_prefix("features_")
            table = table.join(features)
        return table


def _labels(results: Any, qrels: Any) -> np.ndarray:
    judged = qrels.astype({"qid": str, "docno": str}).groupby(["qid", "docno"])["label"].max()
    keys = results[["qid", "docno"]].astype(str)
    return np.asarray(keys.join(judged, on=["qid", "docno"])["label"].fillna(0))
