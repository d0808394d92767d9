"""A whole distribution from a grid of quantiles."""

import numpy as np


def interpolate_cdf(y: np.ndarray, quantiles: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """P(Y <= y) for each row of sorted quantiles: linear between them, exponential beyond.

    Each tail starts at the density of the outermost pair of quantiles. Equal quantiles are a
    point mass.
    """
    rows = np.arange(len(y))
    reached = (quantiles <= y[:, None]).sum(axis=1)
    upper = reached.clip(1, len(levels) - 1)
    low, high = quantiles[rows, upper - 1], quantiles[rows, upper]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        density = (levels[upper] - levels[upper - 1]) / (high - low)
        inside = levels[upper - 1] + density * (y - low)
        lower_tail = levels[0] * np.exp(density * (y - low) / levels[0])
        beyond = np.where(high > low, np.exp(density * (high - y) / (1 - levels[-1])), 0)
    upper_tail = 1 - (1 - levels[-1]) * beyond
    return np.select([reached == 0, reached == len(levels)], [lower_tail, upper_tail], inside)


def interpolate_quantiles(
    chances: np.ndarray, quantiles: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """The inverse of `interpolate_cdf`, at (rows, any number) chances strictly between 0 and 1."""
    upper = np.searchsorted(levels, chances).clip(1, len(levels) - 1)
    low, high = (np.take_along_axis(quantiles, end, axis=1) for end in (upper - 1, upper))
    slope = (high - low) / (levels[upper] - levels[upper - 1])
    lower_tail = low + slope * levels[0] * np.log(chances / levels[0])
    upper_tail = high - slope * (1 - levels[-1]) * np.log((1 - chances) / (1 - levels[-1]))
    inside = low + slope * (chances - levels[upper - 1])
    return np.select([chances < levels[0], chances > levels[-1]], [lower_tail, upper_tail], inside)


def extend_point_masses(
    quantiles: np.ndarray, levels: np.ndarray, masses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add knots that carry each point mass halfway to the next level, the best guess of its end.

    The outermost gaps are left alone, since the tails take their slopes from them.
    """
    if len(masses) == 0 or len(levels) < 4:
        return quantiles, levels
    low, high = quantiles[:, 1:-2], quantiles[:, 2:-1]
    on_low, on_high, between = np.isin(low, masses), np.isin(high, masses), (low + high) / 2
    before = np.select([on_low, on_high], [low, high], between)
    after = np.select([on_high, on_low], [high, low], between)
    middles = (levels[1:-2] + levels[2:-1]) / 2
    knots = np.concatenate([levels, middles - 1e-12, middles + 1e-12])
    return np.hstack([quantiles, before, after])[:, np.argsort(knots)], np.sort(knots)
