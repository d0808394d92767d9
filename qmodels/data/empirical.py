"""Quantiles and ties of a weighted sample."""

import numpy as np
from numpy.typing import ArrayLike

# Cumulative weights carry rounding error: ten weights of 0.1 must still reach the level 1.
LEVEL_SLACK = 1e-11
POINT_MASS_SHARE = 0.02


def weighted_quantile(
    values: np.ndarray, levels: ArrayLike, weights: np.ndarray | None = None
) -> np.ndarray:
    """The smallest value whose cumulative weight reaches each level.

    Nothing is interpolated, so ties stay exact and weights act like repeated rows.
    """
    reach = np.asarray(levels) - LEVEL_SLACK
    if weights is None or (weights == weights[0]).all():
        ranks = np.maximum(np.ceil(reach * len(values)).astype(np.intp) - 1, 0)
        return (np.partition(values, ranks) if ranks.size == 1 else np.sort(values))[ranks]
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return values[order[np.searchsorted(cumulative, reach * cumulative[-1])]]


def point_masses(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values that several rows and at least 2% of the weight share, and their shares."""
    # A value with that much weight is bound to be one of these quantiles.
    grid = np.arange(POINT_MASS_SHARE / 4, 1, POINT_MASS_SHARE / 2)
    candidates, hits = np.unique(weighted_quantile(values, grid, weights), return_counts=True)
    candidates = candidates[hits > 1]
    holders = [weights[values == candidate] for candidate in candidates]
    shares = np.array([held.sum() * (len(held) > 1) for held in holders]) / weights.sum()
    common = shares >= POINT_MASS_SHARE
    return candidates[common], shares[common]


def typical_deviation(deviations: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean absolute deviation as a unit of scale: never zero, with no square to overflow."""
    return float(np.average(np.abs(deviations), weights=weights)) or 1.0
