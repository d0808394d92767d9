"""Correcting a forest's levels by where held-out targets fell in its distributions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qmodels import Correction, weighted_quantile
from qmodels_plugins.trees.leaves import Readings

KNOTS = np.linspace(0, 1, 1001)
# The correction is shrunk as if this many more rows had shown no need for one.
PRIOR_ROWS = 20


@dataclass(frozen=True)
class LevelMap:
    """The level to read from the leaves so that the wanted share of new rows falls below it."""

    raw_levels: np.ndarray  # At each of KNOTS, strictly rising.

    @classmethod
    def learn(
        cls, readings: Readings, weights: np.ndarray, symmetric: bool, rng: np.random.Generator
    ) -> Self:
        """With `symmetric`, intervals are widened or narrowed but never shifted."""
        # A target that ties with its neighbours has a random place among them.
        ranks = readings.below + rng.random(len(weights)) * (readings.through - readings.below)
        was_read = ~np.isnan(ranks)
        if not was_read.any():
            return cls(KNOTS)
        ranks, weights = ranks[was_read], weights[was_read]
        reach, effective_rows = Correction.reach(KNOTS, weights)
        if symmetric:
            ranks, weights = np.append(ranks, 1 - ranks), np.tile(weights, 2)
        observed = weighted_quantile(ranks, reach, weights)
        if symmetric:
            observed = (observed + 1 - observed[::-1]) / 2
        observed[0], observed[-1] = 0, 1
        return cls(observed + (KNOTS - observed) * PRIOR_ROWS / (effective_rows + PRIOR_ROWS))

    def to_raw(self, levels: np.ndarray) -> np.ndarray:
        return np.interp(levels, KNOTS, self.raw_levels)

    def from_raw(self, raw_levels: np.ndarray) -> np.ndarray:
        return np.interp(raw_levels, self.raw_levels, KNOTS)
