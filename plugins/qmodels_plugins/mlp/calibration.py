"""Correcting the ensemble's quantiles by the errors of members on rows that they did not fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qmodels import Rows, weighted_quantile
from qmodels_plugins.ensembles import averaging_gain

# Errors count in units of the row's own width, but never of less than this share of the average.
LEAST_WIDTH = 0.05


@dataclass(frozen=True)
class Correction:
    """Each level moves by its shift, in widths. Then all draw towards the median by `shrinkage`."""

    median: int
    least_width: float
    shifts: np.ndarray
    shrinkage: float

    @classmethod
    def learn(
        cls, members: np.ndarray, held_out: np.ndarray, rows: Rows, levels: np.ndarray
    ) -> Self:
        """From (members, rows, levels) quantiles, and the (members, rows) mask of unfitted rows."""
        median = int(np.searchsorted(levels, 0.5))
        honest = np.mean(members, axis=0, where=held_out[..., None])
        least_width = LEAST_WIDTH * _widths(honest, median).mean() or 1.0
        widths = _widths(honest, median) + least_width
        errors = (rows.y[:, None] - honest) / widths
        # The k-th of n errors has k / (n + 1) of new ones below it, on average.
        reach = np.clip(levels + (levels - 0.5) / len(errors), 0, 1)

        def quantiles(columns: np.ndarray, at: np.ndarray) -> np.ndarray:
            pairs = zip(columns.T, at, strict=True)
            return np.array([weighted_quantile(*pair, rows.weights) for pair in pairs])

        shifts = quantiles(errors, reach)
        if rows.time is not None:
            # One period's bias says little about the next one's: it widens both sides instead.
            deviations = (rows.y - honest[:, median])[:, None] / widths
            mirrored = quantiles(errors - 2 * deviations, reach)
            shifts = np.where(levels < 0.5, np.minimum(shifts, mirrored), shifts)
            shifts = np.where(levels > 0.5, np.maximum(shifts, mirrored), shifts)
            shifts[median] = 0
        median_errors = (rows.y - members[..., median]) / widths[:, 0]
        return cls(
            median, least_width, shifts, averaging_gain(median_errors, held_out, rows.weights)
        )

    def apply(self, quantiles: np.ndarray) -> np.ndarray:
        moved = quantiles + self.shifts * (_widths(quantiles, self.median) + self.least_width)
        center = moved[:, [self.median]]
        return center + self.shrinkage * (moved - center)


def _widths(quantiles: np.ndarray, median: int) -> np.ndarray:
    return np.abs(quantiles - quantiles[:, [median]]).mean(axis=1, keepdims=True)
