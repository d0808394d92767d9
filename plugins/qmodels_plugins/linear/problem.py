"""What the solver is given, and the program that it makes of it.

A plane is an intercept followed by a slope for each column of X. The target is expected at about
unit scale, and the weights at a mean of about 1.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

type Matrix = Any  # An array, or a SciPy sparse array.

BLOCK_CELLS = 1 << 16
# A slope this small is a zero that an interior point only nears.
NEGLIGIBLE = 1e-11
# BLAS is quicker on fewer columns than this, or where a larger share of the cells is not 0.
MIN_SPARSE_COLUMNS, SPARSE_SHARE = 50, 0.2


class Data(NamedTuple):
    """Rows of features, with the intercept's column of ones left implicit to spare a copy."""

    X: Matrix
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Data:
        is_by_column = isinstance(self.X, np.ndarray) and self.X.flags.f_contiguous
        X = self.X.T.take(rows, axis=1).T if is_by_column else self.X[rows]
        return Data(X, self.y[rows], self.weights[rows])

    def fitted(self, plane: np.ndarray) -> np.ndarray:
        return self.X @ plane[1:] + plane[0]

    def totals(self, factors: np.ndarray) -> np.ndarray:
        """[1, X]' factors."""
        return np.append(factors.sum(), factors @ self.X)

    def products(self, factors: np.ndarray) -> np.ndarray:
        """[1, X]' diag(factors) [1, X]."""
        products = np.empty((self.X.shape[1] + 1,) * 2)
        products[0] = products[:, 0] = self.totals(factors)
        if sparse.issparse(self.X):
            products[1:, 1:] = gram(self.X, np.sqrt(factors))
        elif (factors == 1).all():
            products[1:, 1:] = self.X.T @ self.X
        else:
            products[1:, 1:] = sum(
                gram(self.X[rows], factors[rows] ** 0.5) for rows in self.blocks()
            )
        return products

    def blocks(self) -> Iterator[slice]:
        """Runs of rows small enough that what is made from them stays in the cache."""
        step = max(BLOCK_CELLS // (self.X.shape[1] + 1), 512)
        return (slice(start, start + step) for start in range(0, len(self.y), step))


class Penalty(NamedTuple):
    """The cost sum(weights x pinball(-rows @ plane, levels)) + plane' ridge plane / 2.

    A row at level 0.5 is an absolute value. One at level 1 costs only while it is negative, which
    under a large weight makes it a constraint.
    """

    rows: Matrix
    weights: np.ndarray
    levels: np.ndarray
    ridge: np.ndarray | None = None


class Problem(NamedTuple):
    """Minimise sum(weights x pinball(y - design @ b, levels)) + b' ridge b / 2 over b."""

    design: Matrix
    y: np.ndarray
    weights: np.ndarray
    levels: np.ndarray
    ridge: np.ndarray | None = None

    def residuals(self, coefficients: np.ndarray) -> np.ndarray:
        return self.y - self.design @ coefficients

    def objective(self, coefficients: np.ndarray) -> float:
        residuals = self.residuals(coefficients)
        loss = self.weights @ (self.levels * residuals - np.minimum(residuals, 0))
        return float(loss + coefficients @ self.shrinkage(coefficients) / 2)

    def absorb(self, factors: np.ndarray) -> Problem:
        """The same problem, with `factors` of the weights multiplied into the rows."""
        design = self.design * factors[:, None]
        design = design.tocsr() if sparse.issparse(design) else design
        return self._replace(design=design, y=self.y * factors, weights=self.weights / factors)

    def shrinkage(self, coefficients: np.ndarray) -> np.ndarray:
        """The gradient of the ridge term."""
        return np.zeros(len(coefficients)) if self.ridge is None else self.ridge @ coefficients

    def curvature(self, row_scales: np.ndarray) -> np.ndarray:
        products = gram(self.design, row_scales)
        return products if self.ridge is None else products + self.ridge


class Solution(NamedTuple):
    coefficients: np.ndarray
    converged: bool
    #: The dual solution: the slope of the loss at each row of the problem that was solved.
    slopes: np.ndarray


class Fit(NamedTuple):
    plane: np.ndarray
    converged: bool


def gram(design: Matrix, row_scales: np.ndarray) -> np.ndarray:
    """The dense matrix of the products of the columns, once each row is scaled."""
    scaled = design * row_scales[:, None]
    products = scaled.T @ scaled
    return products if isinstance(products, np.ndarray) else products.toarray()


def compress(X: Matrix) -> Matrix:
    """X as a sparse array if that makes it quicker to solve, as with many dummies."""
    if sparse.issparse(X) or X.shape[1] < MIN_SPARSE_COLUMNS:
        return X
    sample = X[:: len(X) // 200 + 1]
    return sparse.csr_array(X) if np.count_nonzero(sample) < SPARSE_SHARE * sample.size else X


def stack_rows(parts: list[Matrix]) -> Matrix:
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    stacked = np.empty((sum(len(part) for part in parts), parts[0].shape[1]), order="F")
    return np.concatenate(parts, out=stacked)
