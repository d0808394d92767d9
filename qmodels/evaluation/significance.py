"""What is more than noise, when rows of one group or of one period move together."""

from collections.abc import Mapping

import numpy as np
from scipy.special import stdtr

from qmodels.data.rows import Rows
from qmodels.evaluation.forecast import Forecast

SIGNIFICANCE = 0.05
MIN_TIME_BLOCKS = 8


def contenders(forecasts: Mapping[str, Forecast]) -> list[str]:
    """The first of the ranked forecasts, and each other that it does not clearly beat.

    To stand alone the leader must pass every test, so many rivals need no further correction.
    """
    losses = {name: forecast.losses().mean(axis=1) for name, forecast in forecasts.items()}
    leader = next(iter(forecasts))
    return [
        name
        for name, loss in losses.items()
        if paired_p_value(loss - losses[leader], forecasts[leader].rows) >= SIGNIFICANCE
    ]


def paired_p_value(differences: np.ndarray, rows: Rows) -> float:
    """The two-sided p-value of a mean difference of 0: for independent rows, the paired t-test."""
    mean = np.average(differences, weights=rows.weights)
    error, degrees_of_freedom = standard_error(differences, rows)
    if mean == 0 or degrees_of_freedom == 0:
        return 1.0
    return float(2 * stdtr(degrees_of_freedom, -abs(mean) / error)) if error else 0.0


def standard_error(values: np.ndarray, rows: Rows) -> tuple[float, int]:
    """The cluster-robust standard error of the weighted mean, and its degrees of freedom.

    Clusters are groups or blocks of time. With both, the more cautious answer counts.
    """
    deviations = rows.weights * (values - np.average(values, weights=rows.weights))
    estimates = []
    for clusters in _clusterings(rows):
        totals = np.bincount(clusters, deviations) / rows.weights.sum()
        freedom = len(totals) - 1
        variance = totals @ totals * len(totals) / freedom if freedom else np.inf
        estimates.append((float(variance**0.5), freedom))
    return max(estimates)


def _clusterings(rows: Rows) -> list[np.ndarray]:
    clusterings = [] if rows.groups is None else [rows.groups]
    if rows.time is not None:
        # Few, long blocks are nearly independent even where neighbouring rows are far from it.
        n_moments = rows.time.max() + 1
        n_blocks = min(n_moments, max(MIN_TIME_BLOCKS, round(n_moments ** (1 / 3))))
        clusterings.append(rows.time * n_blocks // n_moments)
    return clusterings or [np.arange(len(rows.y))]
