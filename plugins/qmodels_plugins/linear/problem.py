"""The linear program: minimise the sum of weights x pinball(y - design @ coefficients)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, solve_triangular

# A column is aliased when earlier ones explain all but this share of its sum of squares.
ALIASED = 1e-13


class Problem(NamedTuple):
    """The target is expected at about unit scale, and the weights at a mean of about 1."""

    design: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Problem":
        # Taking from the transpose keeps columns contiguous, which every product here prefers.
        return Problem(self.design.T.take(rows, axis=1).T, self.y[rows], self.weights[rows])

    def residuals(self, coefficients: np.ndarray) -> np.ndarray:
        return self.y - self.design @ coefficients

    def objective(self, residuals: np.ndarray, level: float) -> float:
        return float(self.weights @ (level * residuals - np.minimum(residuals, 0)))


class Solution(NamedTuple):
    coefficients: np.ndarray
    converged: bool


def gram(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """design' diag(weights) design."""
    weighted = design if (weights == 1).all() else design * np.sqrt(weights)[:, None]
    return weighted.T @ weighted


def orthonormalise(problem: Problem) -> tuple[Problem, np.ndarray]:
    """The same problem on uncorrelated columns of unit size, overwriting the design.

    Also returns the matrix that takes its coefficients back to the original columns. An aliased
    column is left out, and so gets the coefficient 0.
    """
    kept, factor = _cholesky_of_independent(gram(problem.design, problem.weights) / len(problem.y))
    back = np.zeros((problem.design.shape[1], len(kept)))
    if len(kept) == 0:
        return problem._replace(design=problem.design[:, :0]), back
    back[kept] = solve_triangular(factor, np.eye(len(kept)), check_finite=False)
    for position, column in enumerate(kept):
        if position != column:
            problem.design[:, position] = problem.design[:, column]
    design = blas.dtrmm(1.0, back[kept], problem.design[:, : len(kept)], side=1, overwrite_b=True)
    return problem._replace(design=design), back


def _cholesky_of_independent(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The upper Cholesky factor of the columns that add something to those before them.

    LAPACK's pivoted routine would drop whichever column is smallest, perhaps the intercept.
    """
    factor = np.zeros_like(products)
    kept: list[int] = []
    for column in range(len(products)):
        earlier = factor[: len(kept), column:]
        remainder = products[column, column:] - earlier[:, 0] @ earlier
        if remainder[0] > ALIASED * products[column, column]:
            factor[len(kept), column:] = remainder / np.sqrt(remainder[0])
            kept.append(column)
    return np.array(kept, dtype=np.intp), factor[: len(kept), kept]
