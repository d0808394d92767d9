"""Solving a tall problem exactly through a short one (Portnoy and Koenker, 1997).

A row far from the optimal plane matters only through the side that it is on. So: guess the plane,
keep the rows near it, merge all others into one row for each side, and solve that. If every merged
row is still on its side, the answer is optimal for the whole problem. The guess affects the time
alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from qmodels_plugins.linear import interior_point
from qmodels_plugins.linear.coordinates import Coordinates
from qmodels_plugins.linear.problem import Data, Problem, Solution
from qmodels_plugins.linear.sweep import squared_lengths, sweep

MAX_NEWTON_STEPS = 10
# A merged row may be this far on the wrong side: tied rows lie on the plane, up to rounding.
ON_PLANE = 1e-11
# A merged problem that needs more iterations than this is too far from the optimum.
PATIENCE = 50
# The band's width is read from a probe, of which about this many rows fall inside it.
PROBE_ROWS_IN_BAND = 60


def band_size(n_rows: int, n_columns: int) -> int:
    """Enough rows to hold the plane, or as many as cost about one pass over all the rows."""
    return max(25 * n_columns + 100, n_rows // 100)


class Band(NamedTuple):
    """The rows near a plane, followed in `problem` by the merged rows and the penalty's."""

    centre: np.ndarray
    width: float
    distances: np.ndarray
    near: np.ndarray
    problem: Problem
    objective: float


class Geometry(NamedTuple):
    """What depends on X alone, and so serves every level and every reweighting."""

    #: How far a row's fitted value can move when the plane moves by 1: large for rare categories.
    reach: np.ndarray
    #: Rows drawn by influence, so that rare categories are there, and each one's chance.
    sample: np.ndarray
    chances: np.ndarray
    probe: Data
    probe_reach: np.ndarray

    @classmethod
    def measure(cls, data: Data, coordinates: Coordinates, size: int) -> Geometry:
        n_rows = len(data.y)
        squares, axes = np.zeros(n_rows), np.ascontiguousarray(coordinates.axes.T)
        n_used = ((axes != 0) * np.arange(axes.shape[1])).max(axis=1)
        squared_lengths(data.X.T, axes, n_used, squares)
        # A fixed seed: the exact answer must not vary between runs, even in its last digit.
        rng = np.random.default_rng(0)
        chances = squares + squares.mean()
        chances *= data.weights
        chances *= size / chances.sum()
        sample = np.flatnonzero(rng.random(n_rows, dtype=np.float32) < chances)
        probe = np.sort(rng.integers(n_rows, size=PROBE_ROWS_IN_BAND * n_rows // size))
        reach = np.sqrt(squares, out=squares)
        reach += 1e-12
        return cls(reach, sample, np.minimum(chances[sample], 1), data.take(probe), reach[probe])


class Search:
    """The search for one level's plane."""

    def __init__(
        self, data: Data, coordinates: Coordinates, geometry: Geometry, level: float
    ) -> None:
        self.data, self.coordinates, self.geometry, self.level = data, coordinates, geometry, level
        self.size = band_size(len(data.y), coordinates.axes.shape[1])
        self.is_kept = np.zeros(len(data.y), bool)

    def solve(self, guess: np.ndarray) -> Solution | None:
        """The optimum, or None if ties or repairs make the band too large to save any work."""
        probe, plane = self.geometry.probe, self.coordinates.axes @ guess
        if np.mean(np.abs(probe.y - probe.fitted(plane)) <= ON_PLANE) > 0.1:
            return None
        band = self._refine(self._band(guess))
        while max(self.size, len(band.near)) < len(self.data.y) / 3:
            solution = interior_point.solve(band.problem, band.centre, patience=PATIENCE)
            misplaced = self._misplaced(band, solution.coefficients)
            if solution.converged and len(misplaced) == 0:
                return solution
            if solution.converged and len(misplaced) < self.size / 2:
                self.size += self.size // 8
                self.is_kept[misplaced] = True
                band = self._band(band.centre)
            else:
                # The plane ran off. Of the rows that it crossed, the first would have stopped it.
                first_crossed = np.argsort(np.abs(band.distances[misplaced]))[: self.size // 2]
                self.is_kept[misplaced[first_crossed]] = True
                self.size += self.size // 2
                band = self._refine(self._band(band.centre))
        return None

    def _band(self, centre: np.ndarray) -> Band:
        X, y, weights = self.data
        plane = self.coordinates.axes @ centre
        width = self._width(plane)
        distances, is_near = np.empty(len(y), np.float32), self.is_kept.copy()
        sums = np.zeros((2, len(plane) + 1))
        sweep(X.T, y, weights, plane, self.geometry.reach, width, distances, is_near, sums)
        near = np.flatnonzero(is_near)
        # Two more rows are taken, for the sums to overwrite.
        merged = self.data.take(np.append(near, [0, 0]))
        merged.X[-2:], merged.y[-2:], merged.weights[-2:] = sums[:, 1:-1], sums[:, -1], 1
        problem = self.coordinates.pose(merged, self.level)
        problem.design[len(near) : len(near) + 2] = sums[:, :-1] @ self.coordinates.axes
        return Band(centre, width, distances, near, problem, problem.objective(centre))

    def _width(self, plane: np.ndarray) -> float:
        """The distance within which about `size` rows lie."""
        probe = self.geometry.probe
        distances = np.abs(probe.y - probe.fitted(plane)) / self.geometry.probe_reach
        rank = min(len(distances) * self.size // len(self.data.y), len(distances) - 1)
        return max(float(np.partition(distances, rank)[rank]), ON_PLANE)

    def _refine(self, band: Band) -> Band:
        """Take damped Newton steps until the next would leave the far rows on their sides."""
        damping = 0.01
        for _ in range(MAX_NEWTON_STEPS):
            step = self._newton_step(band, damping)
            # A typical row moves by 1 / sqrt(columns) of the most that it could.
            if 3 * np.sqrt(step @ step / len(step)) < band.width:
                break
            moved = self._band(band.centre + step)
            if moved.objective < band.objective:
                band, damping = moved, damping / 3
            else:
                damping = max(5 * damping, 0.2)
        return band

    def _newton_step(self, band: Band, damping: float) -> np.ndarray:
        """The step for the loss with its corner rounded across the band."""
        problem = band.problem
        widths = np.full(len(problem.y), band.width)
        widths[: len(band.near)] *= self.geometry.reach[band.near]
        positions = problem.residuals(band.centre) / widths
        slopes = np.clip(positions, -1, 1) / 2 + (problem.levels - 0.5)
        densities = problem.weights * (np.abs(positions) <= 1) / (2 * widths)
        curvature = problem.curvature(np.sqrt(densities))
        curvature += (damping * np.median(curvature.diagonal()) + 1e-9) * np.eye(len(curvature))
        force = (problem.weights * slopes) @ problem.design - problem.shrinkage(band.centre)
        return lapack.dposv(curvature, force)[1]

    def _misplaced(self, band: Band, coefficients: np.ndarray) -> np.ndarray:
        """The merged rows that are off their sides at `coefficients`."""
        # No row moves further than its reach times the plane's move, so most need no look.
        furthest = 1.001 * float(np.linalg.norm(coefficients - band.centre))
        if furthest <= band.width:
            return band.near[:0]
        is_suspect = np.abs(band.distances) <= min(furthest, float(np.finfo(np.float32).max))
        is_suspect[band.near] = False
        rows, plane = np.flatnonzero(is_suspect), self.coordinates.axes @ coefficients
        if len(rows) < len(is_suspect) / 32:
            residuals = self.data.y[rows] - self.data.take(rows).fitted(plane)
        else:
            residuals = (self.data.y - self.data.fitted(plane))[rows]
        return rows[residuals * np.sign(band.distances[rows]) < -ON_PLANE]
