"""The conformal rank, and the bound that it picks from held-out scores."""

from fractions import Fraction
from functools import lru_cache
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from qmodels.data.empirical import LEVEL_SLACK
from qmodels.data.rows import Rows
from qmodels.model.levels import TOLERANCE

# Halving this often leaves a gap no wider than float64's own rounding.
BISECTIONS = 54


@lru_cache(maxsize=1024)
def level_coverage(level: float, symmetric: bool) -> Fraction:
    """The share that a level's central interval must cover, or else its one-sided bound.

    It is the fraction that was meant: in floats 25 x 0.56 is above 14, which rounds up to 15.
    """
    tail = Fraction(float(min(level, 1 - level)))
    simpler = (tail.limit_denominator(10**digits) for digits in range(1, 16))
    tolerance = min(TOLERANCE, float(tail) / 10_000)
    tail = next((near for near in simpler if abs(near - tail) <= tolerance), tail)
    return 1 - 2 * tail if symmetric else 1 - tail


def fewest_scores(coverage: Fraction) -> int:
    """The least n for which ceil((n + 1) x coverage) is at most n."""
    return ceil(coverage / (1 - coverage))


def excess(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """values - limits, rounded up, so that adding it back never falls short of a tied value."""
    difference = values - limits
    # Knuth's two-sum recovers exactly what the subtraction rounded away.
    subtracted = values - difference
    lost = (values - (difference + subtracted)) + (subtracted - limits)
    return np.where(lost > 0, np.nextafter(difference, np.inf), difference)


class Votes(NamedTuple):
    """How much each held-out score counts, and how much the new row's unknown score does.

    A group's rows share one vote, because only whole groups are exchangeable. With unequal weights
    the new row counts as much as one drawn in proportion to its weight does on average.
    """

    weights: np.ndarray
    new_row: float

    @classmethod
    def share_out(cls, rows: Rows) -> Self:
        if len(rows.y) == 0:
            return cls(rows.weights, 1.0)
        units = np.arange(len(rows.y)) if rows.groups is None else rows.groups
        weights = rows.weights / rows.weights.max() / np.bincount(units)[units]
        unit_weights = np.bincount(units, weights)
        return cls(weights, float(unit_weights @ unit_weights / unit_weights.sum()))

    @property
    def n_units(self) -> float:
        """The number of rows or groups, or of equal ones that would say as much."""
        return float(self.weights.sum() / self.new_row)

    def needed(self, coverage: Fraction) -> float:
        """The votes that must lie at or below the bound. With a vote for each row, the rank."""
        if self.new_row == 1 and (self.weights == 1).all():
            return ceil((len(self.weights) + 1) * coverage)
        return (float(coverage) - LEVEL_SLACK) * (self.weights.sum() + self.new_row)

    def suffice(self, coverage: Fraction) -> bool:
        return bool(self.needed(coverage) <= self.weights.sum())


class Ranking(NamedTuple):
    """Held-out scores, ordered once for one coverage. One member is split conformal, several CV+.

    `pooled` is the score of conformal rank among them all, and `needed` the votes up to it.
    """

    pooled: float
    needed: float
    members: list[_Scores]

    @classmethod
    def sort(
        cls, scores: np.ndarray, members: np.ndarray, votes: Votes, coverage: Fraction
    ) -> Self:
        needed = votes.needed(coverage)
        if not votes.suffice(coverage):
            return cls(np.inf, needed, [])
        order = np.argsort(scores)
        scores, members, weights = scores[order], members[order], votes.weights[order]
        pooled = scores[min(int(np.searchsorted(np.cumsum(weights), needed)), len(scores) - 1)]
        by_member = [
            _Scores(member, np.r_[-np.inf, scores[own], np.inf], np.r_[0, np.cumsum(weights[own])])
            for member in np.unique(members)
            for own in [members == member]
        ]
        return cls(pooled, needed, by_member)

    def upper_bound(self, predictions: np.ndarray) -> np.ndarray:
        """For each new row, the conformal rank among the sums of a score and its member's guess.

        `predictions` is (members, new rows). Bisection finds the rank with no table of all sums.
        """
        # The answer lies between those for members that all predict the least, or all the most.
        low, high = predictions.min(axis=0) + self.pooled, predictions.max(axis=0) + self.pooled
        bounds, rows = high.copy(), np.arange(len(high))
        for _ in range(BISECTIONS):
            unsettled = np.flatnonzero(low < high)
            if len(unsettled) == 0:
                break
            rows, low, high = rows[unsettled], low[unsettled], high[unsettled]
            predictions = predictions.take(unsettled, axis=1)
            votes, below, above = self._around((low + high) / 2, predictions)
            # Each end moves on to an actual sum, so the two meet as soon as one sum is left.
            reached = votes >= self.needed
            low, high = np.where(reached, low, above), np.where(reached, below, high)
            bounds[rows] = high
        return bounds

    def _around(self, trials: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """The votes of the sums up to each trial bound, the last such sum, and the next one."""
        votes, below, above = found = np.repeat([[0], [-np.inf], [np.inf]], len(trials), axis=1)
        for member, padded, cumulative in self.members:
            counts = padded[1:-1].searchsorted(trials - predictions[member], side="right")
            votes += cumulative[counts]
            np.maximum(below, predictions[member] + padded[counts], out=below)
            np.minimum(above, predictions[member] + padded[1:][counts], out=above)
        return found


class _Scores(NamedTuple):
    """One member's sorted scores between two infinities, and their running votes from 0."""

    member: int
    padded: np.ndarray
    cumulative: np.ndarray
