"""The share of each list's preferences that the scores agree with. A tie counts half."""

import numpy as np

from ltr.errors import InputError
from ltr.feedback import Preferences
from ltr.metric_names import Metric
from ltr.metrics.ranking import Ranking


class PairAccuracy(Metric):
    takes_cutoff, needs = "no", "preferences"

    def __call__(self, ranking: Ranking) -> np.ndarray:
        if not isinstance(pairs := ranking.data.feedback, Preferences):
            raise InputError(f"{ranking.data}: this needs preferences. Name them in data.preferences.")
        ends = pairs.winners.searchsorted(ranking.offsets + ranking.rows.start)
        count = len(ends) - 1
        own, lists = slice(ends[0], ends[-1]), np.arange(count).repeat(np.diff(ends))
        winning, losing = ranking.scores[pairs.winners[own]], ranking.scores[pairs.losers[own]]
        agreed = pairs.counts[own] * ((winning > losing) + (winning == losing) / 2)
        return np.bincount(lists, agreed, count) / np.bincount(lists, pairs.counts[own], count)
