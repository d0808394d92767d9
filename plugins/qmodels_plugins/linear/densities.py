"""Estimates of the target's density at a fitted plane, for each row: those of R's `summary.rq`.

R multiplies a weighted row by its weight, which the residuals here follow.
"""

import numpy as np
from scipy.special import ndtri
from statsmodels.regression.quantile_regression import hall_sheather

from qmodels_plugins.linear.planes import collect_planes
from qmodels_plugins.linear.problem import Data
from qmodels_plugins.linear.solver import Solver

# In the solver's units, a gap this small is a tie.
TIE = 1e-9


def bandwidth(n_rows: int, level: float) -> float:
    """Hall and Sheather's step in the level, halved until it stays inside (0, 1)."""
    step = float(hall_sheather(n_rows, level))
    while step >= min(level, 1 - level):
        step /= 2
    return step


def common_density(data: Data, residuals: np.ndarray, level: float, rank: int) -> np.ndarray:
    """One density for all rows, from the slope of the residuals' quantile function near 0."""
    n_rows, scaled = len(residuals), residuals * data.weights
    n_tied = np.count_nonzero(np.abs(scaled) < TIE)
    n_used = max(rank + 1, int(np.ceil(n_rows * hall_sheather(n_rows, level)))) + 1
    nearest = np.sort(scaled[np.argsort(np.abs(scaled))[n_tied : n_tied + n_used]])
    if len(nearest) < 2:
        return np.zeros(n_rows)
    positions = np.arange(len(nearest))[:, None] / (n_rows - rank)
    line = Solver(Data(positions, nearest, np.ones(len(nearest))))
    sparsity = collect_planes(line.solve_levels(np.array([0.5])), np.array([0.5]))[0, 1]
    return data.weights / sparsity if sparsity > TIE else np.zeros(n_rows)


def local_densities(solver: Solver, level: float) -> np.ndarray:
    """From the gap between the planes just above and below (Hendricks and Koenker, 1992)."""
    step = bandwidth(len(solver.data.y), level)
    levels = np.array([level - step, level + step])
    lower, upper = collect_planes(solver.solve_levels(levels), levels)
    gaps = solver.data.fitted(upper - lower)
    return 2 * step / np.where(gaps > TIE, gaps, np.inf)


def kernel_densities(data: Data, residuals: np.ndarray, level: float) -> np.ndarray:
    """A normal kernel at each residual (Powell, 1991)."""
    step, scaled = bandwidth(len(residuals), level), residuals * data.weights
    spread = min(scaled.std(ddof=1), np.ptp(np.quantile(scaled, [0.25, 0.75])) / 1.34)
    if spread < TIE:
        return np.zeros(len(residuals))
    width = spread * (ndtri(level + step) - ndtri(level - step))
    return data.weights * np.exp(-((scaled / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
