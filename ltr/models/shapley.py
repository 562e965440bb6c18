"""Explain scores by Shapley values, with the input columns as players.

A column that is left out of a coalition takes its mean over the row's list, after encoding. So the baseline
is the list's average document, and a column that cannot change the list's order gets 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np
import torch
from torch import Tensor

from ltr.data.dataset import Dataset
from ltr.models.features import CHUNK_ROWS
from ltr.models.layout import Packed
from ltr.models.scorer import Scorer
from ltr.progress import progress

MAX_EXACT_COLUMNS = 8
_EVALUATIONS = 200  # For each row, as far as one pair of orders does not take more.


@dataclass(frozen=True)
class Explanation:
    """In list order. Each row's contributions add up with its `base` to its score."""

    columns: list[str]
    scores: np.ndarray
    base: np.ndarray
    contributions: np.ndarray  # [rows, columns]

    def by_name(self, taken: tuple[str, ...] = ()) -> dict[str, np.ndarray]:
        """The score, the base and each column's contributions. A name that is in use gets a suffix."""
        table = {"score": self.scores, "base": self.base}
        for name, values in zip(self.columns, self.contributions.T, strict=True):
            own = name
            while name in (*taken, *table) or (name != own and name in self.columns):
                name += "_contribution"
            table[name] = values
        return table

    def reasons(self, row: int, count: int) -> list[tuple[str, float]]:
        """The row's largest contributions, of either sign."""
        values = self.contributions[row]
        largest = np.argsort(-np.abs(values), kind="stable")[:count]
        return [(self.columns[index], float(values[index])) for index in largest if values[index]]


@torch.no_grad()
def explain(
    model: Scorer, data: Dataset, against: int | None = None, only: np.ndarray | None = None
) -> Explanation:
    """Exact for a few columns. For more, the mean over fixed random orders of them and their reverses.

    In data of one list, the row `against` may be the baseline instead, and `only` picks the rows to explain.
    """
    columns, parts = list(model.spec.schema.columns), []
    with progress("Explaining", len(data.rows), "row") as advance:
        for lengths, features in model.features(data):
            filled, layout = model.packed(lengths, features)
            game = _Game(model, model.encoder.contextualize(filled, layout, None), layout, columns, against)
            rows = slice(lengths.sum()) if only is None else game.focus_on(only)
            values = game.exact() if len(columns) <= MAX_EXACT_COLUMNS else game.sampled()
            parts.append(torch.stack([game.full, game.empty, *values], 1)[rows].float().cpu())
            advance(int(lengths.sum()))
    table = torch.cat(parts).numpy()
    return Explanation(columns, table[:, 0], table[:, 1], table[:, 2:])


def explain_difference(model: Scorer, one_list: Dataset, above: int, below: int) -> np.ndarray:
    """Each column's share of one row's lead over another. A column in which they agree gets 0."""
    if not model.backbone.reads_lists:
        return np.asarray(explain(model, one_list, below, np.array([above])).contributions[0])
    # Making one row like the other would change the whole list, and with it the other's score.
    contributions = explain(model, one_list).contributions
    return np.asarray(contributions[above] - contributions[below])


class _Game:
    """The scores of some lists' rows, under each coalition of columns."""

    def __init__(
        self, model: Scorer, blocks: list[Tensor], layout: Packed, columns: list[str], against: int | None
    ) -> None:
        self._model, self._layout, self._count = model, layout, len(columns)
        self._widths, self._actual = [block.shape[1] for block in blocks], torch.cat(blocks, 1)
        # A mean of equal values may differ from them by rounding, which must not count as a contribution.
        first = layout.first(self._actual)
        self._baseline = first + layout.mean(self._actual - first)
        if against is not None:
            self._baseline = self._actual[against].repeat(len(self._actual), 1)
        player = {name: index for index, name in enumerate(columns)}
        players = np.array([player[name] for name in model.encoder.sources[: model.encoder.periodic_start]])
        varies = (self._actual != self._baseline).any(0).cpu().numpy()
        self._entries = {
            int(each): torch.from_numpy(np.flatnonzero(players == each)).to(model.device)
            for each in np.unique(players[varies])
        }
        self.full, self.empty = self._value(self._actual), self._value(self._baseline)

    def focus_on(self, rows: np.ndarray) -> np.ndarray:
        """Drop the other rows, unless the scores depend on them. Returns where these rows then are."""
        if self._model.backbone.reads_lists:
            return rows
        self._actual, self._baseline = self._actual[rows], self._baseline[rows]
        self.full, self.empty = self.full[rows], self.empty[rows]
        return np.arange(len(rows))

    def _value(self, x: Tensor) -> Tensor:
        blocks, max_rows = x.split(self._widths, 1), CHUNK_ROWS[x.device.type]
        scores, _ = self._model.score_blocks(blocks, self._layout, max_rows=max_rows)
        return scores.mean(0).double()

    def _join(self, x: Tensor, player: int) -> None:
        x[:, self._entries[player]] = self._actual[:, self._entries[player]]

    def exact(self) -> Tensor:
        players, values = list(self._entries), []
        for coalition in range(2 ** len(players)):
            x = self._baseline.clone()
            for player in (player for bit, player in enumerate(players) if coalition >> bit & 1):
                self._join(x, player)
            values.append(self._value(x))
        shares = self.full.new_zeros(self._count, len(self.full))
        for bit, player in enumerate(players):
            for coalition in (each for each in range(len(values)) if not each >> bit & 1):
                weight = 1 / (len(players) * comb(len(players) - 1, coalition.bit_count()))
                shares[player].add_(values[coalition | 1 << bit] - values[coalition], alpha=weight)
        return shares

    def sampled(self) -> Tensor:
        shares, orders = self.full.new_zeros(self._count, len(self.full)), list(self._orders())
        for order in orders:
            x, before = self._baseline.clone(), self.empty
            players = [each for each in order if each in self._entries]
            for player in players:
                self._join(x, player)
                after = self.full if player == players[-1] else self._value(x)
                shares[player] += after - before
                before = after
        return shares / len(orders)

    def _orders(self) -> Iterator[list[int]]:
        """An order and its reverse are together exact for all interactions of two columns."""
        random = np.random.default_rng(0)
        for _ in range(max(_EVALUATIONS // (2 * self._count), 1)):
            yield (order := random.permutation(self._count).tolist())
            yield order[::-1]
