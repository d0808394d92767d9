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
