"""A user's own metric: a function of one list's labels and scores, named as `module:function` or `...@k`."""

import numpy as np

from ltr import own
from ltr.errors import RunError
from ltr.metric_names import Metric
from ltr.metrics.ranking import Ranking


class OwnMetric(Metric):
    def __call__(self, ranking: Ranking) -> np.ndarray:
        function = own.imported(self.name, "metrics")
        options = {"k": self.cutoff} if self.cutoff else {}
        columns = (ranking.judgments or ranking.data).labels[ranking.rows], ranking.scores[ranking.rows]
        # Shuffled, or a file that is sorted by label would be rewarded for tied scores.
        lists = np.arange(len(ranking.offsets) - 1).repeat(np.diff(ranking.offsets))
        order = np.lexsort((np.random.default_rng(0).random(len(lists)), lists))
        labels, scores = (np.split(each[order].astype(np.float64), ranking.offsets[1:-1]) for each in columns)
        try:
            values = [function(*each, **options) for each in zip(labels, scores, strict=True)]
            return np.array([np.nan if value is None else float(value) for value in values])
        except Exception as error:
            wanted = "It must take one list's labels and scores, and return a number"
            raise RunError(f"The metric {self.name} raised {error!r}. {wanted}.") from error
