"""A scale for the target that wild values cannot inflate, and that keeps it discrete if it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qmodels.data.empirical import point_masses, typical_deviation, weighted_quantile
from qmodels.data.rows import Rows

# If fewer rows than this share have a rare value, a new row will seldom have an unseen one.
RARE_SHARE = 0.03
SHORT_SCALE = 10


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
class TargetScale:
    """A rising map of the target to about unit scale, with a gap around each point mass.

    Quantiles survive any rising map. A smooth model that aims at a point mass only lands near it;
    `restore` sends the whole gap back to the exact value. If the target is discrete, `restore` also
    rounds to the nearest of its values, the `lattice`, since true quantiles are among them.
    """

    center: float
    scale: float
    masses: np.ndarray
    gaps: np.ndarray
    lattice: np.ndarray

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        """From the training rows' targets and weights."""
        center = float(weighted_quantile(rows.y, 0.5, rows.weights))
        scale = typical_deviation(tamed_sizes(rows.y - center, rows.weights), rows.weights)
        masses, shares = point_masses(rows.y, rows.weights)
        values, counts = np.unique(rows.y, return_counts=True)
        is_discrete = counts[counts < 3].sum() < RARE_SHARE * len(rows.y)
        return cls(center, scale, masses, shares, values if is_discrete else np.empty(0))

    def apply(self, y: np.ndarray) -> np.ndarray:
        """Values of the target on the unit scale. A point mass goes to the middle of its gap."""
        below, through = (np.searchsorted(self.masses, y, side) for side in ("left", "right"))
        opened = self._opened()
        return (y - self.center) / self.scale + (opened[below] + opened[through]) / 2

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        """Predictions on the unit scale, back in the target's units and on its ties."""
        middles = self.apply(self.masses)
        entered = np.searchsorted(middles - self.gaps / 2, scaled, "right")
        passed = np.searchsorted(middles + self.gaps / 2, scaled, "left")
        y = (scaled - self._opened()[passed]) * self.scale + self.center
        in_gap = entered > passed
        y[in_gap] = self.masses[passed[in_gap]]
        if len(self.lattice):
            nearest = self.lattice[np.searchsorted((self.lattice[1:] + self.lattice[:-1]) / 2, y)]
            # A common value at the end of a short scale, such as 0 to 1, is where the scale ends.
            ends = self.lattice[[0, -1]]
            is_closed = np.isin(ends, self.masses) & (len(self.lattice) <= SHORT_SCALE)
            low, high = np.where(is_closed, [-np.inf, np.inf], ends)
            y = np.where((y > low) & (y < high), nearest, y)
        return y

    def _opened(self) -> np.ndarray:
        """The shift of values above none, one, two... of the masses. The centre stays at 0."""
        opened = np.append(0, np.cumsum(self.gaps))
        around = [np.searchsorted(self.masses, self.center, side) for side in ("left", "right")]
        return opened - opened[around].mean()
