"""What the models share around a solve: the target's units, threads, progress and warnings."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from qmodels import Rows, track, typical_deviation, weighted_quantile
from qmodels_plugins.linear.problem import NEGLIGIBLE, Data, Fit, Matrix


class TargetUnits(NamedTuple):
    """The solver sees (y - centre) / scale."""

    centre: float
    scale: float

    @classmethod
    def learn(cls, rows: Rows, centred: bool = True) -> Self:
        some = slice(None, None, len(rows.y) // 5000 + 1)  # Only the order of size matters.
        low, median, high = weighted_quantile(rows.y[some], [0.25, 0.5, 0.75], rows.weights[some])
        centre = float(median) if centred else 0.0
        scale = max(high - low, abs(median - centre))
        return cls(centre, float(scale) or typical_deviation(rows.y - centre, rows.weights))

    def data(self, X: Matrix, rows: Rows) -> Data:
        return Data(X, (rows.y - self.centre) / self.scale, rows.weights / rows.weights.mean())

    def to_user_units(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.centre


def collect_planes(fits: Iterable[Fit], levels: np.ndarray) -> np.ndarray:
    """The plane at each level, with a warning if any is not known to be optimal."""
    planes, converged = zip(*track(fits, "Solving levels", len(levels)), strict=True)
    if not all(converged):
        warnings.warn(
            f"The solver did not converge at the levels {levels[~np.array(converged)]}. "
            "Look for extreme values in X and y.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return np.where(np.abs(planes) < NEGLIGIBLE, 0, planes)


def compile_solver() -> None:
    """Compile or load every kernel, by solving a problem that is just tall enough to use all."""
    from qmodels_plugins.linear.solver import Solver

    x, y = np.random.default_rng(0).normal(size=(2, 3000))
    for X in (x[:, None], sparse.csr_array(x[:, None])):
        Solver(Data(X, y, np.ones(len(y)))).solve(0.5)
