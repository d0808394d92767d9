"""Solving a tall problem exactly through a short one (Portnoy and Koenker, 1997).

A row far from the optimal plane matters only through the side that it is on. So: guess the plane,
keep the rows near it, merge all others into one row above and one below, and solve that. If every
merged row is on its assumed side, the answer is optimal for the whole problem. The guess affects
the time alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qmodels import weighted_quantile
from qmodels_plugins.linear import interior_point
from qmodels_plugins.linear.problem import Problem, Solution, gram

ROUGH = 1e-3
MAX_SMOOTHED_STEPS = 6
# A merged row may be this far on the wrong side: tied rows lie on the plane, up to rounding.
ON_PLANE = 1e-11


class _Plane(NamedTuple):
    coefficients: np.ndarray
    residuals: np.ndarray


def solve_levels(problem: Problem, levels: np.ndarray) -> Iterator[Solution]:
    """The exact solution at each level, for a problem with orthonormal columns."""
    n_rows, n_columns = problem.design.shape
    if n_columns == 0:
        yield from (Solution(np.zeros(0), True) for _ in levels)
        return
    n_near = int(1.5 * np.sqrt(n_rows * n_columns)) + 5 * n_columns + 100
    if n_rows < 4 * n_near:
        yield from (_solve_directly(problem, level) for level in levels)
        return
    # How far a row's fitted value moves when the plane does: large for a rare category's rows.
    reach = np.sqrt(np.einsum("ij,ij->i", problem.design, problem.design)) + 1e-12
    sample = _subsample(problem, reach, n_near)
    for level in levels:
        rough = _solve_directly(sample, level, ROUGH).coefficients
        guess = _refine(problem, level, _Plane(rough, problem.residuals(rough)), reach, n_near)
        yield _solve_near(problem, level, guess, reach, n_near)


def _solve_directly(
    problem: Problem, level: float, tolerance: float = interior_point.EXACT
) -> Solution:
    """Solve on all rows, from a least-squares plane moved up or down to the level."""
    design, y, weights = problem
    tamed = np.clip(y, -10, 10)
    products = gram(design, weights) + 1e-9 * np.eye(design.shape[1])
    plane, lift = np.linalg.solve(products, design.T @ np.c_[weights * tamed, weights]).T
    start = plane + lift * weighted_quantile(tamed - design @ plane, level, weights)
    return interior_point.solve(problem, level, start, tolerance)


def _subsample(problem: Problem, reach: np.ndarray, size: int) -> Problem:
    """Rows drawn by influence, so that rare categories are there, and weighted to undo that."""
    influence = problem.weights * (reach**2 + np.mean(reach**2))
    chance = np.minimum(influence * (size / influence.sum()), 1)
    # A fixed seed: the exact answer must not vary between runs, even in its last digit.
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
    sample = problem.take(rows)
    weights = sample.weights / chance[rows]
    return sample._replace(weights=weights / weights.mean())


def _band_width(distances: np.ndarray, n_near: int) -> float:
    return float(np.partition(np.abs(distances), n_near)[n_near])


def _refine(
    problem: Problem, level: float, guess: _Plane, reach: np.ndarray, n_near: int
) -> _Plane:
    """Newton steps on the loss with its corner rounded across the nearest rows."""
    n_columns = problem.design.shape[1]
    objective = problem.objective(guess.residuals, level)
    for _ in range(MAX_SMOOTHED_STEPS):
        distances = guess.residuals / reach
        width = _band_width(distances, n_near)
        if width < ON_PLANE:
            break
        near = np.flatnonzero(np.abs(distances) <= width)
        slopes = np.clip(distances, -width, width) * (0.5 / width) + (level - 0.5)
        band = problem.take(near)
        curvature = gram(band.design, band.weights / (2 * width * reach[near]))
        curvature += 1e-4 * curvature.diagonal().mean() * np.eye(n_columns)
        step = np.linalg.solve(curvature, (problem.weights * slopes) @ problem.design)
        shift = problem.design @ step
        for length in (1, 1 / 2, 1 / 8):
            residuals = guess.residuals - length * shift
            if (lower := problem.objective(residuals, level)) < objective:
                guess, objective = _Plane(guess.coefficients + length * step, residuals), lower
                break
        else:
            break
        # The curvature comes from n_near rows, so a step errs by about sqrt(n_columns / n_near) of
        # its size. A row feels 1 / sqrt(n_columns) of that, which should be well inside the band.
        if length == 1 and np.linalg.norm(step) / np.sqrt(n_near) < width / 4:
            break
    return guess


def _solve_near(
    problem: Problem, level: float, guess: _Plane, reach: np.ndarray, n_near: int
) -> Solution:
    """Solve on the rows near `guess`, taking in more until no merged row is on the wrong side."""
    distances = guess.residuals / reach
    is_above = distances > 0
    is_near = np.abs(distances) <= _band_width(distances, n_near)
    while is_near.mean() < 0.75:
        merged = _merge_far_rows(problem, is_near, is_above)
        solution = interior_point.solve(merged, level, guess.coefficients)
        residuals = problem.residuals(solution.coefficients)
        misplaced = ~is_near & np.where(is_above, residuals < -ON_PLANE, residuals > ON_PLANE)
        if not solution.converged:
            break
        if not misplaced.any():
            return solution
        n_near = min(int(is_near.sum()), len(distances) // 2 - 1)
        if misplaced.sum() > n_near:
            # The plane ran off. Of the rows that it crossed, the first would have stopped it.
            misplaced &= np.abs(distances) <= _band_width(distances[misplaced], n_near)
            is_near |= np.abs(distances) <= _band_width(distances, 3 * n_near // 2)
        is_near |= misplaced
    return _solve_directly(problem, level)


def _merge_far_rows(problem: Problem, is_near: np.ndarray, is_above: np.ndarray) -> Problem:
    """The near rows, the sum of the far rows above the plane, and the sum of those below it."""
    near = problem.take(np.flatnonzero(is_near))
    sides = np.array([is_above & ~is_near, ~is_above & ~is_near]) * problem.weights
    return Problem(
        np.hstack([near.design.T, np.array([side @ problem.design for side in sides]).T]).T,
        np.append(near.y, sides @ problem.y),
        np.append(near.weights, [1, 1]),
    )
