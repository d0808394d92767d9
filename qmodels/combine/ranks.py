"""The conformal rank, and the bound that it picks from held-out scores."""

from fractions import Fraction
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from qmodels.data.empirical import LEVEL_SLACK
from qmodels.data.rows import Rows
from qmodels.model.levels import TOLERANCE

# Halving this often leaves a gap no wider than float64's own rounding.
BISECTIONS = 54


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


def upper_bound(
    predictions: np.ndarray,
    scores: np.ndarray,
    members: np.ndarray,
    votes: Votes,
    coverage: Fraction,
) -> np.ndarray:
    """For each new row, the conformal rank among the sums predictions[members[i]] + scores[i].

    `predictions` is (members, new rows). One member is split conformal, and several are CV+.
    """
    if not votes.suffice(coverage):
        return np.full(predictions.shape[1], np.inf)
    order = np.argsort(scores)
    scores, members, weights = scores[order], members[order], votes.weights[order]
    needed = votes.needed(coverage)
    pooled = scores[min(int(np.searchsorted(np.cumsum(weights), needed)), len(scores) - 1)]
    if len(predictions) == 1:
        return predictions[0] + pooled
    folds = [
        _Fold(predictions[member], scores[own], np.append(0, np.cumsum(weights[own])))
        for member in np.unique(members)
        for own in [members == member]
    ]
    return _bisect(folds, needed, predictions.min(axis=0), predictions.max(axis=0), pooled)


class _Fold(NamedTuple):
    """One member's predictions for new rows, its sorted scores, and their running votes from 0."""

    predictions: np.ndarray
    scores: np.ndarray
    cumulative: np.ndarray

    def count_up_to(self, bounds: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.scores, bounds - self.predictions, side="right")

    def largest_up_to(self, bounds: np.ndarray) -> np.ndarray:
        return self.predictions + np.append(-np.inf, self.scores)[self.count_up_to(bounds)]


def _bisect(
    folds: list[_Fold], needed: float, least: np.ndarray, most: np.ndarray, pooled: float
) -> np.ndarray:
    """Counting the sums below a trial bound takes a search in each fold, and no table of pairs."""
    # The answer lies between those for members that all predict the least, or all the most.
    rounding = 4 * np.spacing(np.abs(least) + np.abs(most) + abs(pooled))
    low, high = least + pooled - rounding, most + pooled + rounding
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        reached = sum(fold.cumulative[fold.count_up_to(middle)] for fold in folds) >= needed
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return np.max([fold.largest_up_to(high) for fold in folds], axis=0)
