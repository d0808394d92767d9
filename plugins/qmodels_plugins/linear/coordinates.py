"""The coordinates that the solver works in: uncorrelated columns of unit size, none aliased."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from qmodels_plugins.linear.problem import Data, Matrix, Penalty, Problem, gram, stack_rows

# Products of columns square the rounding error, so they settle only the clear cases: a column of
# which the earlier ones leave more than this share of the sum of squares unexplained.
CLEARLY_NEW = 1e-8
# The others are measured on the rows, and are aliased when less than this share is left.
ALIASED = 1e-19
SAMPLE_ROWS_PER_COLUMN = 200


class Coordinates(NamedTuple):
    """Coefficients b stand for the plane `axes @ b`. Aliased columns get the slope 0."""

    axes: Matrix
    is_aliased: np.ndarray
    #: The penalty's rows and ridge, in these coordinates.
    penalty: Problem | None

    @classmethod
    def find(cls, data: Data, intercept: bool, penalty: Penalty | None) -> Coordinates:
        products = _products(data)
        if penalty is not None:
            products += gram(penalty.rows, np.ones(len(penalty.weights)))
            products += 0 if penalty.ridge is None else penalty.ridge
        if not intercept:
            products[0] = products[:, 0] = 0
        products /= len(data.y)
        kept, axes = _whiten_clear_columns(products)
        is_aliased = products.diagonal() >= 0
        is_aliased[kept] = False
        for column in np.flatnonzero(is_aliased & (products.diagonal() > 0)).tolist():
            if penalty is None and axes.shape[1] >= len(data.y):
                break  # The rank is at most the number of rows.
            if (axis := _new_axis(data, products, axes, column)) is not None:
                axes, is_aliased[column] = np.column_stack([axes, axis]), False
        if sparse.issparse(data.X):
            axes[:, : len(kept)] = _sparse_axes(data.X, products, kept)
            axes = sparse.csr_array(axes)
        return cls(axes, is_aliased, None if penalty is None else _pose_penalty(penalty, axes))

    def design(self, X: Matrix) -> Matrix:
        """The rows [1, X] in these coordinates."""
        if sparse.issparse(X):
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            return sparse.hstack([ones, X], format="csr") @ self.axes
        design = self.axes[1:].T @ X.T
        design += self.axes[0, :, None]
        return design.T

    def pose(self, data: Data, level: float) -> Problem:
        """The problem on the rows of `data`, followed by those of the penalty."""
        problem = Problem(self.design(data.X), data.y, data.weights, np.full(len(data.y), level))
        if self.penalty is None:
            return problem
        return Problem(
            stack_rows([problem.design, self.penalty.design]),
            np.append(problem.y, self.penalty.y),
            np.append(problem.weights, self.penalty.weights),
            np.append(problem.levels, self.penalty.levels),
            self.penalty.ridge,
        )


def _products(data: Data) -> np.ndarray:
    """The columns' weighted products, or an estimate if that shows them to be far from aliased."""
    n_rows, n_columns = data.X.shape
    stride = n_rows // (SAMPLE_ROWS_PER_COLUMN * (n_columns + 1))
    if stride >= 4 and not sparse.issparse(data.X):
        sample = data.take(np.arange(0, n_rows, stride))
        products = sample.products(sample.weights * (data.weights.sum() / sample.weights.sum()))
        factor, failed = lapack.dpotrf(products)
        if not failed and (factor.diagonal() ** 2 > 1e-3 * products.diagonal()).all():
            return products
    return data.products(data.weights)


def _pose_penalty(penalty: Penalty, axes: Matrix) -> Problem:
    ridge = None if penalty.ridge is None else axes.T @ penalty.ridge @ axes
    targets = np.zeros(len(penalty.weights))
    problem = Problem(penalty.rows @ axes, targets, penalty.weights, penalty.levels, ridge)
    # The barrier is weighted too, and one row that outweighed all the data would rule the path.
    return problem.absorb(np.maximum(penalty.weights, 1))


def _whiten_clear_columns(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that clearly add to those before them, and orthonormal axes that span them."""
    kept = np.flatnonzero(products.diagonal())
    if len(kept) == 0:
        return kept, np.zeros((len(products), 0))
    factor, failed = lapack.dpotrf(products[kept][:, kept])
    if failed or (factor.diagonal() ** 2 <= CLEARLY_NEW * products[kept, kept]).any():
        kept, factor = _cholesky_of_clear_columns(products)
    axes = np.zeros((len(products), len(kept)))
    axes[kept] = lapack.dtrtri(factor)[0]
    return kept, axes


def _sparse_axes(X: Matrix, products: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Mixing all the columns would fill the matrix in, so those of mostly 0 are only scaled."""
    axes = np.zeros((len(products), len(kept)))
    axes[kept, np.arange(len(kept))] = products[kept, kept] ** -0.5
    counts = np.append(X.shape[0], np.bincount(X.indices, minlength=X.shape[1]))
    is_full = counts[kept] > 0.9 * X.shape[0]
    if is_full.any():
        full = np.ix_(kept[is_full], kept[is_full])
        axes[np.ix_(kept[is_full], is_full)] = lapack.dtrtri(lapack.dpotrf(products[full])[0])[0]
    return axes


def _cholesky_of_clear_columns(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """LAPACK's pivoted routine would drop whichever column is smallest, perhaps the intercept."""
    factor = np.zeros_like(products)
    kept: list[int] = []
    for column in range(len(products)):
        earlier = factor[: len(kept), column:]
        remainder = products[column, column:] - earlier[:, 0] @ earlier
        if remainder[0] > CLEARLY_NEW * products[column, column]:
            factor[len(kept), column:] = remainder / np.sqrt(remainder[0])
            kept.append(column)
    return np.array(kept, dtype=np.intp), factor[: len(kept), kept]


def _new_axis(data: Data, products: np.ndarray, axes: np.ndarray, column: int) -> np.ndarray | None:
    """What the axes leave of a column, by Gram-Schmidt with repeats, or None if that is nothing."""
    axis, overlap = np.eye(1, len(products), column)[0], products[column]
    for _ in range(3):
        axis -= axes @ (overlap @ axes)
        left = data.fitted(axis)
        weighted = data.weights * left / len(left)
        if weighted @ left <= ALIASED * products[column, column]:
            return None
        overlap = data.totals(weighted)
    return axis / np.sqrt(weighted @ left)
