"""The loss that quantiles minimise."""

import numpy as np


def pinball(y: np.ndarray, predictions: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The loss of each of (n, k) predictions. Lower is better, and 0 is perfect.

    A prediction below y costs level x the gap; one above costs (1 - level) x the gap
    (Koenker and Bassett, 1978). Predicting 8 for y = 10 at level 0.9 costs 1.8.
    """
    gap = y[:, None] - predictions
    return gap * (levels - (gap < 0))


def mean_pinball(
    y: np.ndarray, predictions: np.ndarray, levels: np.ndarray, weights: np.ndarray
) -> float:
    """The weighted mean pinball loss of (n, k) predictions at k levels. Lower is better.

    A prediction below y costs level x the gap; one above costs (1 - level) x the gap. The arrays
    are taken as they are: for input that needs checking, use `evaluate`.
    """
    return float(np.average(pinball(y, predictions, levels).mean(axis=1), weights=weights))
