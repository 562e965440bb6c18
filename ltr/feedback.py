"""What a model learns from: grades, clicks or preferences.

Arrays have one value a row. A method that takes `offsets` expects the rows in list order, with list i at
`offsets[i]:offsets[i + 1]`.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from ltr.metric_names import DEFAULT_METRICS

# The first position of each bucket. Lower down, where clicks are few, neighbouring positions share one.
BUCKET_STARTS = np.concatenate([np.arange(10), np.round(10 * 1.2 ** np.arange(40))]).astype(np.int64)


def position_buckets(positions: np.ndarray) -> np.ndarray:
    return BUCKET_STARTS.searchsorted(positions, "right") - 1


@dataclass(frozen=True)
class Grades:
    """Relevance labels. `labels` is None for rows that are only scored."""

    labels: np.ndarray | None = None
    outcomes: np.ndarray | None = field(default=None, kw_only=True)  # Records of those that `labels` sum.
    linear_gain: bool = field(default=False, kw_only=True)  # Whether the labels are the gains themselves.

    name: ClassVar[str] = "grades"
    default_metrics: ClassVar[tuple[str, ...]] = DEFAULT_METRICS

    def take(self, rows: np.ndarray) -> Self:
        columns: dict[str, Any] = {key: each[rows] for key, each in self.arrays().items()}
        return replace(self, **columns)

    def arrays(self) -> dict[str, np.ndarray]:
        return {key: each for key, each in vars(self).items() if isinstance(each, np.ndarray)}

    def has_distinct_labels(self, offsets: np.ndarray) -> np.ndarray:
        """For each list, whether it has an order to learn."""
        assert self.labels is not None
        return np.maximum.reduceat(self.labels, offsets[:-1]) > np.minimum.reduceat(self.labels, offsets[:-1])

    def default_loss(self, offsets: np.ndarray, distilled: bool) -> dict[str, str]:
        """`distilled` labels are another model's scores, which are logits unless they lie from 0 to 1."""
        assert self.labels is not None
        are_rates = self.labels.min() >= 0 and self.labels.max() <= 1
        has_no_gain = np.maximum.reduceat(self.labels, offsets[:-1]) <= 0
        are_logits = distilled or (has_no_gain & self.has_distinct_labels(offsets)).mean() > 0.5
        return {"name": "listnet", "target": "softmax" if are_logits and not are_rates else "ndcg"}

    def targets(self, offsets: np.ndarray, min_propensity: float) -> tuple[np.ndarray, np.ndarray]:
        """The labels that the loss sees, and a factor for each list's weight."""
        assert self.labels is not None
        return self.labels, np.ones(len(offsets) - 1)

    def relevance(self, offsets: np.ndarray) -> np.ndarray:
        """A float64 for each row, of which only the differences within a list mean anything."""
        return self.grades

    @property
    def grades(self) -> np.ndarray:
        """The labels in float64. Linear gains become the grades that have those gains."""
        assert self.labels is not None
        labels = self.labels.astype(np.float64)
        return np.sign(labels) * np.log2(1 + np.abs(labels)) if self.linear_gain else labels

    def examination(self, curve: np.ndarray | None, floor: float) -> np.ndarray | None:
        """Each row's propensity, or None if there is no bias to correct. `curve` has one for each bucket."""
        return None

    @property
    def biased_positions(self) -> np.ndarray | None:
        """The shown positions, if their bias is to be learned."""
        return None


@dataclass(frozen=True)
class Clicks(Grades):
    """Labels that depend on whether the user examined the row."""

    positions: np.ndarray | None = None
    propensities: np.ndarray | None = None

    name = "clicks"

    def default_loss(self, offsets: np.ndarray, distilled: bool) -> dict[str, str]:
        loss = super().default_loss(offsets, distilled)
        return loss if self.propensities is None else loss | {"target": "ndcg"}

    def targets(self, offsets: np.ndarray, min_propensity: float) -> tuple[np.ndarray, np.ndarray]:
        """Inverse propensity weighting. A loss normalises each list's gains, so its weight undoes that."""
        labels, factors = super().targets(offsets, min_propensity)
        if (propensities := self.examination(None, min_propensity)) is None:
            return labels, factors
        labels = labels.clip(0).astype(np.float64)
        gains, corrected = labels, labels / propensities
        if not self.linear_gain:
            shares = -np.expm1(-np.log(2) * labels)  # The gain over 2^y, since 2^y itself may overflow.
            gains = shares * np.exp2(
                labels - np.maximum.reduceat(labels, offsets[:-1]).repeat(np.diff(offsets))
            )
            corrected = labels + np.log2(1 - shares + shares / propensities)
        raw, weighted = (np.add.reduceat(each, offsets[:-1]) for each in (gains, gains / propensities))
        np.divide(weighted, raw, out=factors, where=raw > 0)
        return corrected.astype(np.float32), factors

    def examination(self, curve: np.ndarray | None, floor: float) -> np.ndarray | None:
        if self.propensities is not None:
            return self.propensities.clip(floor)
        if curve is None or self.positions is None:
            return None
        return curve[position_buckets(self.positions)].clip(floor)

    def relevance(self, offsets: np.ndarray) -> np.ndarray:
        """Clicks beyond those expected at the row's position, so that a record is not of the old ranker."""
        clicks, shown = super().relevance(offsets), self.propensities
        buckets = position_buckets(np.asarray(self.positions) if shown is None else np.round(1 / shown))
        return np.asarray(clicks - (np.bincount(buckets, clicks) / np.bincount(buckets).clip(1))[buckets])

    @property
    def biased_positions(self) -> np.ndarray | None:
        return self.positions if self.propensities is None else None


@dataclass(frozen=True, kw_only=True)
class Preferences(Grades):
    """Distinct pairs of rows, with how often each was stated. Any `labels` serve only the metrics."""

    winners: np.ndarray
    losers: np.ndarray
    counts: np.ndarray

    name = "preferences"
    default_metrics = ("pair_accuracy",)

    def take(self, rows: np.ndarray) -> Self:
        """The pairs among `rows`, renumbered and sorted by winner."""
        index = np.full(max(self.winners.max(), self.losers.max(), rows.max()) + 1, -1)
        index[rows] = np.arange(len(rows))
        order = np.argsort(index[self.winners], kind="stable")
        kept = order[index[self.winners[order]] >= 0]
        winners, losers = index[self.winners[kept]], index[self.losers[kept]]
        labels = None if self.labels is None else self.labels[rows]
        return replace(
            self, labels=labels, outcomes=None, winners=winners, losers=losers, counts=self.counts[kept]
        )

    def has_distinct_labels(self, offsets: np.ndarray) -> np.ndarray:
        return np.diff(self.winners.searchsorted(offsets)) > 0

    def default_loss(self, offsets: np.ndarray, distilled: bool) -> dict[str, str]:
        return {"name": "listmle"}

    def relevance(self, offsets: np.ndarray) -> np.ndarray:
        wins, losses = (np.bincount(side, self.counts, offsets[-1]) for side in (self.winners, self.losers))
        return (wins - losses) / (wins + losses).clip(1)

    def targets(self, offsets: np.ndarray, min_propensity: float) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(offsets[-1], np.float32), np.ones(len(offsets) - 1)
