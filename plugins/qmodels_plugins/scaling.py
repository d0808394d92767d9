"""A scale for the target that wild values cannot inflate, and that keeps it discrete if it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

import qmodels
from qmodels import Rows, typical_deviation, weighted_quantile

# If fewer rows than this share have a rare value, a new row will seldom have an unseen one.
RARE_SHARE = 0.03


def tamed_sizes(deviations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Absolute values, capped so that a few wild ones cannot decide their mean."""
    sizes = np.abs(deviations)
    return np.minimum(sizes, 2 * weighted_quantile(sizes, 0.98, weights) or np.inf)


def fence_wild_targets(rows: Rows) -> Rows:
    """The rows with any absurdly distant target drawn in, so that it cannot wreck a mean."""
    median = weighted_quantile(rows.y, 0.5, rows.weights)
    reach = 20 * weighted_quantile(np.abs(rows.y - median), 0.98, rows.weights) or np.inf
    return rows._replace(y=rows.y.clip(median - reach, median + reach))


@dataclass(frozen=True)
class TargetScale(qmodels.TargetScale):
    lattice: np.ndarray

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        plain = qmodels.TargetScale.learn(rows)
        scale = typical_deviation(tamed_sizes(rows.y - plain.center, rows.weights), rows.weights)
        values, counts = np.unique(rows.y, return_counts=True)
        is_discrete = counts[counts < 3].sum() < RARE_SHARE * len(rows.y)
        return cls(
            plain.center, scale, plain.masses, plain.gaps, values[: None if is_discrete else 0]
        )

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        y = super().restore(scaled)
        if len(self.lattice):
            nearest = self.lattice[np.searchsorted((self.lattice[1:] + self.lattice[:-1]) / 2, y)]
            y = np.where((y > self.lattice[0]) & (y < self.lattice[-1]), nearest, y)
        return y
