"""What the target's own values say about predictions: its bounds and its ties."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qmodels.data.empirical import (
    POINT_MASS_SHARE,
    point_masses,
    typical_deviation,
    weighted_quantile,
)
from qmodels.data.rows import Rows
from qmodels.errors import InputError

Bounds = tuple[float | None, float | None]

# A prediction this close to a point mass, in typical deviations, differs only by rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Support:
    """The range that predictions are confined to, and the point masses that they land on."""

    low: float
    high: float
    masses: np.ndarray
    tolerance: float

    @classmethod
    def learn(cls, rows: Rows, bounds: Bounds | None) -> Self:
        masses, _ = point_masses(rows.y, rows.weights)
        if bounds is None:
            bounds = (0.0 if _is_floored(rows) else None, None)
        if np.asarray(bounds).shape != (2,):
            raise InputError(f"bounds={bounds!r} must be a pair such as (0, 100) or (0, None).")
        low = -np.inf if bounds[0] is None else bounds[0]
        high = np.inf if bounds[1] is None else bounds[1]
        if not low <= high:
            raise InputError(f"bounds={bounds!r} must be (low, high), with low not above high.")
        # The gaps between quartiles, unlike a mean, cannot be inflated by one wild target.
        quartiles = weighted_quantile(rows.y, [0.25, 0.75], rows.weights) if len(masses) else [0, 0]
        spread = np.ptp(quartiles) or np.abs(rows.y - quartiles[0]).mean()
        return cls(low, high, masses, ROUNDING * spread)

    def confine(self, predictions: np.ndarray) -> np.ndarray:
        if len(self.masses):
            midpoints = (self.masses[1:] + self.masses[:-1]) / 2
            nearest = self.masses[np.searchsorted(midpoints, predictions)]
            is_tie = np.abs(predictions - nearest) <= self.tolerance
            predictions = np.where(is_tie, nearest, predictions)
        return np.clip(predictions, self.low, self.high)


def _is_floored(rows: Rows) -> bool:
    """Whether the target is never negative and often 0. A heavy row counts as a repeated one."""
    if rows.y.min() != 0:
        return False
    held = rows.weights[rows.y == 0].sum()
    return held > 1.5 * rows.weights.min() and held >= POINT_MASS_SHARE * rows.weights.sum()


@dataclass(frozen=True)
class TargetScale:
    """A rising map of the target to about unit scale, with a gap around each point mass.

    Quantiles survive any rising map. A smooth model that aims at a point mass only lands near it;
    `restore` sends the whole gap back to the exact value.
    """

    center: float
    scale: float
    masses: np.ndarray
    gaps: np.ndarray

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        center = float(weighted_quantile(rows.y, 0.5, rows.weights))
        scale = typical_deviation(rows.y - center, rows.weights)
        masses, shares = point_masses(rows.y, rows.weights)
        return cls(center, scale, masses, shares)

    def apply(self, y: np.ndarray) -> np.ndarray:
        below, through = (np.searchsorted(self.masses, y, side) for side in ("left", "right"))
        opened = self._opened()
        return (y - self.center) / self.scale + (opened[below] + opened[through]) / 2

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        middles = self.apply(self.masses)
        entered = np.searchsorted(middles - self.gaps / 2, scaled, "right")
        passed = np.searchsorted(middles + self.gaps / 2, scaled, "left")
        y = (scaled - self._opened()[passed]) * self.scale + self.center
        in_gap = entered > passed
        y[in_gap] = self.masses[passed[in_gap]]
        return y

    def _opened(self) -> np.ndarray:
        """The shift of values above none, one, two... of the masses. The centre stays at 0."""
        opened = np.append(0, np.cumsum(self.gaps))
        around = [np.searchsorted(self.masses, self.center, side) for side in ("left", "right")]
        return opened - opened[around].mean()
