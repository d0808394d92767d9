"""Exact planes for one set of rows, by whichever route suits its shape."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.special import ndtri

from qmodels import InputError, weighted_quantile
from qmodels_plugins.linear import interior_point
from qmodels_plugins.linear.coordinates import Coordinates
from qmodels_plugins.linear.preprocessing import Geometry, Search, band_size
from qmodels_plugins.linear.problem import Data, Fit, Penalty, Solution

# Each iteration factors a dense matrix with this many rows and columns.
MAX_COLUMNS = 5000
ROUGH = 1e-3
# Up to this far in normal scores, solved levels guess the next better than a subsample does.
NEIGHBOURING = 0.3


class Solver:
    """Solutions are in `coordinates`, and `fit` takes them back to the columns of X."""

    def __init__(self, data: Data, intercept: bool = True, penalty: Penalty | None = None) -> None:
        if data.X.shape[1] > MAX_COLUMNS:
            raise InputError(
                f"The fit needs {data.X.shape[1]:,} columns at once, and the limit is "
                f'{MAX_COLUMNS:,}. Set alpha="cv" or a higher alpha, which leaves most columns '
                "out, or use a forest or boosting."
            )
        if not sparse.issparse(data.X):
            data = data._replace(X=np.asfortranarray(data.X))
        self.data = data
        self.coordinates = Coordinates.find(data, intercept, penalty)
        self.rank = self.coordinates.axes.shape[1]
        size = band_size(len(data.y), self.rank)
        is_tall = not sparse.issparse(data.X) and self.rank > 0 and len(data.y) > 4 * size + 1500
        self.geometry = Geometry.measure(data, self.coordinates, size) if is_tall else None

    def fit(self, solution: Solution) -> Fit:
        return Fit(self.coordinates.axes @ solution.coefficients, solution.converged)

    def solve(self, level: float, guess: np.ndarray | None = None) -> Solution:
        if self.geometry is not None:
            if guess is None or self._is_tied:
                tolerance = interior_point.EXACT if self._is_tied else ROUGH
                guess = self._sample.solve(level, tolerance).coefficients
            if solution := Search(self.data, self.coordinates, self.geometry, level).solve(guess):
                return solution
        return self.solve_directly(level)

    def solve_directly(self, level: float) -> Solution:
        """Solve on all rows, which gives the slope of the loss at each."""
        return self._whole.solve(level, interior_point.EXACT)

    def solve_levels(self, levels: np.ndarray) -> Iterator[Fit]:
        """Solve rising levels, each from the trend of those before it where they are close."""
        scores = ndtri(levels)
        solved: list[np.ndarray] = []
        for position, level in enumerate(levels):
            guess, last, first = None, position - 1, max(position - 4, 0)
            if first < last and scores[position] - scores[last] < NEIGHBOURING:
                trend = (solved[last] - solved[first]) / (scores[last] - scores[first])
                guess = solved[last] + trend * (scores[position] - scores[last])
            solution = self.solve(level, guess)
            solved.append(solution.coefficients)
            yield self.fit(solution)

    def reweighted(self, factors: np.ndarray) -> Self:
        """The same rows and coordinates, with the weights multiplied by positive `factors`."""
        other = copy(self)
        other.data = self.data._replace(weights=self.data.weights * factors)
        for weighted in ("_whole", "_sample"):
            vars(other).pop(weighted, None)
        return other

    @cached_property
    def _whole(self) -> _Direct:
        return _Direct(self.data, self.coordinates)

    @cached_property
    def _sample(self) -> _Direct:
        assert self.geometry is not None
        rows = self.data.take(self.geometry.sample)
        return _Direct(
            rows._replace(weights=rows.weights / self.geometry.chances), self.coordinates
        )

    @cached_property
    def _is_tied(self) -> bool:
        """Whether the optimum may pass through many rows, which only an exact guess would hit."""
        assert self.geometry is not None
        counts = np.unique(self.geometry.probe.y, return_counts=True)[1]
        return bool(counts.max() > 0.05 * counts.sum())


class _Direct:
    """Solves on all of some rows, from a least-squares plane moved up or down to the level."""

    def __init__(self, data: Data, coordinates: Coordinates) -> None:
        self.problem, self.n_rows = coordinates.pose(data, 0.5), len(data.y)
        design, y, weights, _, _ = self.problem
        self.plane = self.lift = np.zeros(design.shape[1])
        if design.shape[1]:
            weights = weights / np.maximum(np.abs(y) / 3, 1)  # No wild target may drag the plane.
            products = self.problem.curvature(np.sqrt(weights))
            products += 1e-9 * self.n_rows * np.eye(len(products))
            targets = np.array([y, np.arange(len(y)) < self.n_rows])
            self.plane, self.lift = lapack.dposv(products, design.T @ (targets * weights).T)[1].T
        self.residuals = self.problem.residuals(self.plane)[: self.n_rows]

    def solve(self, level: float, tolerance: float) -> Solution:
        levels = self.problem.levels.copy()
        levels[: self.n_rows] = level
        if len(self.plane) == 0:
            return Solution(self.plane, True, levels - (self.problem.y < 0))
        height = weighted_quantile(self.residuals, level, self.problem.weights[: self.n_rows])
        start = self.plane + height * self.lift
        return interior_point.solve(self.problem._replace(levels=levels), start, tolerance)
