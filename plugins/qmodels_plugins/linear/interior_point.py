"""The Frisch-Newton interior-point method, with Mehrotra's predictor and corrector.

Each row has a share a in [0, 1]: 1 above the plane, 0 below it. The plane is optimal when

    design' (weights x (a - (1 - level))) = 0       the shares balance,
    residual = above - below                        with both parts at least 0,
    a x below = (1 - a) x above = 0                 complementarity.

Newton's method follows these conditions with the last zero replaced by a barrier that shrinks.
Every sum is weighted, so a weight of 2 takes exactly the steps of a repeated row.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from qmodels_plugins.linear.problem import Problem, Solution, gram

EXACT = 1e-13
MAX_ITERATIONS = 200
# How far a step may go towards the boundary.
STEP_FRACTION = 0.9995
_BOTH_WAYS = np.array([[1.0], [-1.0]])


class Point(NamedTuple):
    """An iterate, or a step from one."""

    coefficients: np.ndarray
    shares: np.ndarray  # (2, rows): a and 1 - a
    slacks: np.ndarray  # (2, rows): below and above


def solve(problem: Problem, level: float, start: np.ndarray, tolerance: float = EXACT) -> Solution:
    """Iterate from the coefficients `start` until the barrier is below `tolerance`."""
    point = _centred_point(problem, start)
    pair_weights = problem.weights / (2 * problem.weights.sum())
    # Every step removes its own length's share of the imbalance that the start had.
    imbalance_left = 1.0
    for _ in range(MAX_ITERATIONS):
        barrier = ((point.shares * point.slacks) @ pair_weights).sum()
        if barrier <= tolerance and imbalance_left <= tolerance**0.75:
            return Solution(point.coefficients, True)
        system = _NewtonSystem(problem, level, point)

        predictor = system.step(-point.slacks)
        reached, _ = _advance(point, predictor)
        progress = ((reached.shares * reached.slacks) @ pair_weights).sum() / barrier
        aim = barrier * progress**3 - predictor.shares * predictor.slacks
        point, length = _advance(point, system.step(aim / point.shares - point.slacks))
        imbalance_left *= 1 - length
    return Solution(point.coefficients, False)


def _centred_point(problem: Problem, coefficients: np.ndarray) -> Point:
    """Shares and slacks that match the residuals, with every product equal to one barrier."""
    residuals = problem.residuals(coefficients)
    size = np.abs(residuals)
    barrier = max(np.average(np.minimum(size, 1), weights=problem.weights) / 2, 1e-6)
    # Solving barrier / (1 - a) - barrier / a = residual, in a form that does not cancel.
    smaller = barrier + 2 * barrier**2 / (size + np.hypot(size, 2 * barrier))
    slacks = smaller + np.maximum(-_BOTH_WAYS * residuals, 0)
    return Point(coefficients, barrier / slacks, slacks)


class _NewtonSystem:
    """The Newton equations at one point, factored once for both the predictor and the corrector."""

    def __init__(self, problem: Problem, level: float, point: Point) -> None:
        self.problem = problem
        self.ratios = point.slacks / point.shares
        self.freedom = 1 / (self.ratios[0] + self.ratios[1])
        self.imbalance = point.shares[0] - (1 - level)
        self.factor = _damped_cholesky(gram(problem.design, problem.weights * self.freedom))

    def step(self, slack_change: np.ndarray) -> Point:
        """The step whose slacks would change by `slack_change` if the shares stayed put."""
        design, _, weights = self.problem
        pull = slack_change[0] - slack_change[1]
        right_side = (weights * (self.freedom * pull + self.imbalance)) @ design
        coefficients, _ = lapack.dpotrs(self.factor, right_side)
        shares = _BOTH_WAYS * (self.freedom * (pull - design @ coefficients))
        return Point(coefficients, shares, slack_change - self.ratios * shares)


def _damped_cholesky(matrix: np.ndarray) -> np.ndarray:
    """Factor with the least ridge that works: at a non-unique optimum the matrix is singular."""
    diagonal = matrix.diagonal().copy()
    for ridge in (1e-15, 1e-13, 1e-10, 1e-6):
        np.fill_diagonal(matrix, diagonal + ridge * diagonal.max())
        factor, failed = lapack.dpotrf(matrix)
        if not failed:
            break
    return factor


def _advance(point: Point, step: Point) -> tuple[Point, float]:
    """The furthest point along `step` that stays inside, and the length of the shares' step."""
    share_length = STEP_FRACTION / max(-(step.shares / point.shares).min(), STEP_FRACTION)
    slack_length = STEP_FRACTION / max(-(step.slacks / point.slacks).min(), STEP_FRACTION)
    reached = Point(
        point.coefficients + slack_length * step.coefficients,
        point.shares + share_length * step.shares,
        point.slacks + slack_length * step.slacks,
    )
    return reached, share_length
