"""Correcting quantiles by their errors on rows that the model did not fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qmodels.data.empirical import weighted_quantile
from qmodels.data.rows import Rows
from qmodels.model.scaling import tamed_sizes

# Errors count in units of the row's own width, but never of less than this share of the average.
LEAST_WIDTH = 0.05
# However little members agree, at least this share of their errors' variance is taken to remain.
LEAST_VARIANCE = 0.5


@dataclass(frozen=True)
class Correction:
    """A shift for each level, in units of the row's width. It is empirical: no guarantee."""

    median: int
    least_width: float
    shifts: np.ndarray

    @classmethod
    def learn(cls, held_out: np.ndarray, rows: Rows, levels: np.ndarray) -> Self:
        """From held-out (rows, levels) quantiles at rising levels that include the median."""
        median = int(np.searchsorted(levels, 0.5))
        least_width = LEAST_WIDTH * np.median(_widths(held_out, median)) or LEAST_WIDTH
        widths = _widths(held_out, median) + least_width
        shifts = error_quantiles((rows.y[:, None] - held_out) / widths, levels, rows.weights)
        if rows.time is not None:
            # One period's bias says little about the next one's. What it needs on one side, the
            # other side gets too, and the median stays.
            bias = shifts[median]
            shifts += np.sign(levels - 0.5) * abs(bias) - bias
        return cls(median, least_width, shifts)

    @staticmethod
    def reach(levels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """The levels of held-out errors that new ones fall below at the rate of `levels`.

        Also how many equal rows the weights are worth.
        """
        effective_rows = weights.sum() ** 2 / (weights @ weights)
        # The k-th of n errors has k / (n + 1) of new ones below it, on average.
        return np.clip(levels + (levels - 0.5) / effective_rows, 0, 1), effective_rows

    def widths(self, quantiles: np.ndarray) -> np.ndarray:
        return _widths(quantiles, self.median) + self.least_width

    def apply(self, quantiles: np.ndarray, error_ratio: float = 1.0) -> np.ndarray:
        """The shifted quantiles, drawn towards their median if errors will be smaller than seen."""
        moved = quantiles + self.shifts * self.widths(quantiles)
        center = moved[:, [self.median]]
        return center + error_ratio * (moved - center)


def error_quantiles(errors: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What to add at each level, from its column of held-out errors. Finite, but no guarantee."""
    # One error is one draw however heavy its row, so the few heaviest cannot decide alone.
    weights = np.minimum(weights, np.sort(weights)[-1 - min(len(weights) // 20, 20)])
    reach, _ = Correction.reach(levels, weights)
    pairs = zip(errors.T, reach, strict=True)
    return np.array([weighted_quantile(*pair, weights) for pair in pairs])


def _widths(quantiles: np.ndarray, median: int) -> np.ndarray:
    return np.abs(quantiles - quantiles[:, [median]]).mean(axis=1, keepdims=True)


def averaging_gain(errors: np.ndarray, held_out: np.ndarray, weights: np.ndarray) -> float:
    """The size of the average's errors over that of one member's, from (members, rows) errors.

    Averaging removes the part of an error on which members disagree. That shows only on rows that
    several have fitted, where both disagreement and error are too small. Against the held-out
    error it would understate the gain, and against the fitted error overstate it, so it is set
    against their geometric mean.
    """
    if (~held_out).sum(axis=0).min() < 2:
        return 1.0
    limit = tamed_sizes(np.mean(errors, axis=0, where=held_out), weights).max()
    errors = errors.clip(-limit, limit) / (limit or 1.0)
    disagreement = weights @ np.var(errors, axis=0, ddof=1, where=~held_out)
    unseen, seen = (weights @ np.mean(errors**2, 0, where=mask) for mask in (held_out, ~held_out))
    if not disagreement * unseen:
        return 1.0
    removed = (1 - 1 / len(errors)) * disagreement / np.sqrt(unseen * seen)
    return float(np.sqrt(max(1 - removed, LEAST_VARIANCE)))
