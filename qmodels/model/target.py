"""What the target's own values say about predictions: its bounds and its ties."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from qmodels.data.empirical import (
    POINT_MASS_SHARE,
    point_masses,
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
        is_pair = np.asarray(bounds, dtype=object).shape == (2,)
        if not is_pair or not all(isinstance(end, Real | None) for end in bounds):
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
