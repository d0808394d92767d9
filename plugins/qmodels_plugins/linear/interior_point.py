"""The Frisch-Newton interior-point method, with Mehrotra's predictor and corrector.

Each row has a share a in [0, 1]: 1 above the plane, 0 below it. The plane b is optimal when

    design' (weights x (a - (1 - levels))) = ridge b    the shares balance,
    residual = above - below                            with both parts at least 0,
    a x below = (1 - a) x above = 0                     complementarity.

Newton's method follows these conditions with the last zero replaced by a barrier that shrinks.
Every sum is weighted, so a weight of 2 takes exactly the steps of a repeated row.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from qmodels_plugins.linear import steps
from qmodels_plugins.linear.problem import BLOCK_CELLS, Problem, Solution

EXACT = 1e-14
MAX_ITERATIONS, MAX_RESTARTS = 500, 3
# The barrier should fall by 30% in this many iterations.
CRAWL = 12
NARROW = 12


def solve(
    problem: Problem, start: np.ndarray, tolerance: float = EXACT, patience: int = MAX_ITERATIONS
) -> Solution:
    """Iterate from the coefficients `start` until the barrier is below `tolerance`."""
    iterate = _Iterate(problem, start)
    losses: list[float] = []
    for _ in range(patience):
        iterate.improve()
        if iterate.barrier > tolerance:
            if iterate.is_crawling():
                iterate.restart_bolder()
        elif iterate.is_within(tolerance):
            return Solution(iterate.coefficients, True, iterate.slopes())
        elif iterate.barrier < 1e-5 * tolerance:
            loss = problem.objective(iterate.coefficients)
            if iterate.uses_qr:
                # What is left is rounding in the shares, which moves the loss only by its square.
                is_close = iterate.error() <= 1e6 * tolerance
                # Along a flat optimum the shares may never balance, but two runs find one loss.
                is_repeated = abs(loss - losses[-1]) <= 100 * tolerance * loss
                if is_close or is_repeated or len(losses) == MAX_RESTARTS:
                    return Solution(iterate.coefficients, is_close or is_repeated, iterate.slopes())
            losses.append(loss)
            iterate.restart_with_qr()
    return Solution(iterate.coefficients, False, iterate.slopes())


class _Iterate:
    """The current point, and the arrays that every step from it reuses."""

    def __init__(self, problem: Problem, coefficients: np.ndarray) -> None:
        self.problem, self.coefficients = problem, coefficients
        memory = np.empty((11, len(problem.y)))
        self.point, self.step, self.aims = memory[:4], memory[4:7], memory[7:9]
        self.forces, self.row_scales = memory[9:]
        self.boldness, self.uses_qr = 1.0, False
        self._centre()

    def restart_with_qr(self) -> None:
        """Where the optimum is nearly a flat valley, Cholesky's rounding hides the way down it."""
        self.uses_qr = True
        self._centre()

    def restart_bolder(self) -> None:
        """Far from the optimum, a low barrier lets the plane pass only a row or two at a step.

        Light rows have the lowest, so the weights move into the rows, where all are held alike.
        """
        self.problem = self.problem.absorb(self.problem.weights)
        self.boldness *= 20
        self._centre()

    def is_crawling(self) -> bool:
        is_slow = len(self.barriers) > CRAWL and self.barrier > 0.7 * self.barriers[-CRAWL - 1]
        return is_slow and self.boldness < 1e5

    def _centre(self) -> None:
        residuals = self.problem.residuals(self.coefficients)
        self.barriers = [steps.centre(residuals, self.problem.weights, self.boldness, self.point)]

    @property
    def barrier(self) -> float:
        return self.barriers[-1]

    def improve(self) -> None:
        design, _, weights, levels, ridge = self.problem
        point, aims, forces = self.point, self.aims, self.forces
        steps.prepare_predictor(point, weights, levels, aims, forces, self.row_scales)
        factor = (_factor_by_qr if self.uses_qr else _factor)(self.problem, self.row_scales)
        shift = design @ self._direction(factor)
        left = steps.prepare_corrector(
            point, weights, levels, aims, forces, self.step, shift, self.barrier
        )
        direction = self._direction(factor)
        # Keep clear of the boundary until the predictor shows that the end is near.
        fraction = min(max(1 - left / 5, 0.9), 0.99999)
        # A ridge ties the shares' balance to the plane, so both must move by the same length.
        length, barrier = steps.advance(
            point, weights, aims, self.step, design @ direction, fraction, ridge is not None
        )
        self.coefficients = self.coefficients + length * direction
        self.barriers.append(barrier)

    def slopes(self) -> np.ndarray:
        return self.problem.levels - self.point[steps.COMPLEMENT]

    def is_within(self, tolerance: float) -> bool:
        """A loss far below the target's scale, as near an exact fit, needs a barrier to match."""
        weights = self.problem.weights
        loss = self.problem.objective(self.coefficients) / weights.sum()
        is_low = self.barrier <= tolerance * min(max(100 * loss, 1e-4), 1)
        return is_low and self.error() <= 100 * tolerance

    def error(self) -> float:
        """How far the other two conditions are from holding, since rounding can stall a solve."""
        weights = self.problem.weights
        imbalance = np.abs(self._net(weights * self.slopes())).max()
        tracked = self.point[steps.ABOVE] - self.point[steps.BELOW]
        drift = np.abs(self.problem.residuals(self.coefficients) - tracked) / (1 + np.abs(tracked))
        size = 1 + np.abs(self.coefficients).max()
        return float(max(imbalance, weights @ drift / size) / weights.sum())

    def _direction(self, factor: np.ndarray) -> np.ndarray:
        return lapack.dpotrs(factor, self._net(self.forces))[0]

    def _net(self, forces: np.ndarray) -> np.ndarray:
        net = forces @ self.problem.design
        return net if self.problem.ridge is None else net - self.problem.ridge @ self.coefficients


def _upper_curvature(problem: Problem, row_scales: np.ndarray) -> np.ndarray:
    design, width = problem.design, problem.design.shape[1]
    if problem.ridge is None and sparse.issparse(design):
        design.sort_indices()
        return steps.sparse_gram(design.indptr, design.indices, design.data, row_scales, width)
    if problem.ridge is None and width <= NARROW:
        return steps.narrow_gram(np.ascontiguousarray(design.T), row_scales)
    return problem.curvature(row_scales)


def _factor(problem: Problem, row_scales: np.ndarray) -> np.ndarray:
    """Factor with the least ridge that works: at a non-unique optimum the matrix is singular."""
    matrix = _upper_curvature(problem, row_scales)
    diagonal = matrix.reshape(-1, order="A")[:: len(matrix) + 1]
    for ridge in (1e-15, 1e-14, 1e-12, 1e-9, 1e-6):
        diagonal *= 1 + ridge
        factor, failed = lapack.dpotrf(matrix)
        if not failed:
            break
        diagonal += ridge * 1e-3 * diagonal.max()
    return factor


def _factor_by_qr(problem: Problem, row_scales: np.ndarray) -> np.ndarray:
    """The same factor with twice the correct digits, from a block of rows at a time."""
    n_columns = problem.design.shape[1]
    factor = 1e-30 * np.eye(n_columns)
    if problem.ridge is not None:
        values, vectors = np.linalg.eigh(problem.ridge)
        factor = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
    size = max(BLOCK_CELLS // n_columns, 4 * n_columns)
    for start in range(0, len(row_scales), size):
        block = problem.design[start : start + size] * row_scales[start : start + size, None]
        block = block.toarray() if sparse.issparse(block) else block
        factor = np.triu(lapack.dgeqrf(np.vstack([block, factor]))[0][:n_columns])
    return factor
