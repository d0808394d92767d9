"""The columns of an additive model, made so that its roughness is a plain sum of squares.

A curve is a straight line plus bends. Bend j is the cubic spline that is 0 at both ends of the
training range and whose B-spline coefficients change slope at position j alone. Beyond that range
only the line goes on.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import scipy  # Its `interpolate` is slow to import, and loads on first use.

from qmodels import InputError, weighted_quantile

DEGREE = 3
BLOCK_ROWS = 4096
# The columns that all curves share out, and the intervals between knots that one curve may have.
COLUMN_BUDGET = 360
MIN_INTERVALS, MAX_INTERVALS = 2, 24
# A fit takes time as the cube of the columns. Past the first number, curves give up their bends.
MAX_BENT_COLUMNS, MAX_COLUMNS = 2000, 3000


class Switch(NamedTuple):
    """A column of two values, such as a dummy, read as 0 or 1."""

    column: int
    off: float
    on: float
    #: Switches of one feature exclude each other, and their curves share a smoothness.
    feature: int

    def read(self, X: np.ndarray) -> np.ndarray:
        return np.clip((X[:, self.column] - self.off) / (self.on - self.off), 0, 1)


class Curve(NamedTuple):
    """A function of one column, with an addition to it for the rows of each switch."""

    column: int
    knots: np.ndarray
    #: The B-spline coefficients of the line and of each bend.
    shapes: np.ndarray
    switches: list[Switch]
    direction: float

    @classmethod
    def learn(
        cls,
        X: np.ndarray,
        weights: np.ndarray,
        column: int,
        n_intervals: int,
        switches: list[Switch],
        direction: float,
    ) -> Self:
        x = X[:, column]
        inner = weighted_quantile(x, np.arange(1, n_intervals) / n_intervals, weights)
        breaks = np.unique([x.min(), *inner, x.max()])
        knots = np.pad(breaks, DEGREE, mode="edge")
        line = np.convolve(knots[1:-1], np.ones(DEGREE) / DEGREE, "valid")
        gaps = np.diff(line)
        slope_changes = np.diff(np.diff(np.eye(len(line)), axis=0) / gaps[:, None], axis=0)
        # Measured over the local gap, a bend is cheap where rows are dense, and so are the knots.
        roughness = slope_changes * (2 / (1 / gaps[1:] + 1 / gaps[:-1]))[:, None]
        bends = np.pad(np.linalg.inv(roughness[:, 1:-1]), ((1, 1), (0, 0)))
        if direction:  # One set of constraints for each category suffices only within one feature.
            switches = [switch for switch in switches if switch.feature == switches[0].feature]
        return cls(column, knots, np.c_[line, bends], switches, direction)

    @property
    def width(self) -> int:
        return self.shapes.shape[1] * (1 + len(self.switches))

    def write(self, X: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` with the curve's columns."""
        shared, *additions = np.split(out, 1 + len(self.switches), axis=1)
        x, knots = X[:, self.column], self.knots
        # Only four B-splines reach any row, so this is quicker than evaluating every shape.
        splines = scipy.interpolate.BSpline.design_matrix(
            x.clip(knots[0], knots[-1]), knots, DEGREE, True
        )
        shared[:] = splines @ self.shapes
        shared[:, 0] = x
        for switch, addition in zip(self.switches, additions, strict=True):
            np.multiply(shared, switch.read(X)[:, None], out=addition)

    def fitted(self, X: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The curve's columns times `slopes`, without making the columns."""
        x, (shared, *additions) = X[:, self.column], np.split(slopes, 1 + len(self.switches))
        values = self._values(x, shared)
        for switch, addition in zip(self.switches, additions, strict=True):
            shares = switch.read(X)
            rows = np.flatnonzero(shares)
            values[rows] += shares[rows, None] * self._values(x[rows], addition)
        return values

    def _values(self, x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        inside = x.clip(self.knots[0], self.knots[-1])
        values = scipy.interpolate.BSpline(self.knots, self.shapes @ slopes, DEGREE)(inside)
        beyond = np.flatnonzero(x != inside)
        values[beyond] += np.outer(x[beyond] - inside[beyond], slopes[0])
        return values

    def labels(self) -> list[tuple[int, int, bool]]:
        """For each column: the curve, the feature that switches it, and whether it is a bend."""
        return [
            (self.column, feature, shape > 0)
            for feature in [-1] + [switch.feature for switch in self.switches]
            for shape in range(self.shapes.shape[1])
        ]

    def rises(self) -> np.ndarray:
        """Rows whose products with the coefficients are all at least 0 only if it is monotone."""
        in_use = np.eye(1 + len(self.switches))
        in_use[:, 0] = 1
        steps = self.direction * np.diff(self.shapes, axis=0)
        return np.kron(in_use, steps / np.abs(steps).max(axis=1, keepdims=True))


class Basis(NamedTuple):
    """The `plain` columns of X as they are, followed by the columns of each curve."""

    plain: np.ndarray
    curves: list[Curve]
    #: For each column, the number of the term that it shares a smoothness with.
    terms: np.ndarray

    @classmethod
    def learn(
        cls,
        X: np.ndarray,
        weights: np.ndarray,
        sources: np.ndarray,
        directions: np.ndarray,
        by: np.ndarray | None,
    ) -> Self:
        """`sources` gives each column's feature. `by` lists features, or is None to choose."""
        _check_width(X.shape[1])
        low, high = X.min(axis=0), X.max(axis=0)
        is_curved = np.array([((x > x.min()) & (x < x.max())).any() for x in X.T], bool)
        is_curved |= (directions != 0) & (low < high)
        plain = np.flatnonzero(~is_curved)
        switches = [
            Switch(column, low[column], high[column], sources[column])
            for column in plain.tolist()
            if low[column] < high[column]
        ]
        if by is None:
            switches = _affordable(switches, is_curved.sum(), len(X))
        else:
            switches = [switch for switch in switches if switch.feature in by]
        share = COLUMN_BUDGET // max(is_curved.sum() * (1 + len(switches)), 1) - DEGREE + 1
        n_intervals = int(np.clip(min(share, len(X) // 5), MIN_INTERVALS, MAX_INTERVALS))
        curves = [
            Curve.learn(X, weights, column, n_intervals, switches, directions[column])
            for column in np.flatnonzero(is_curved).tolist()
        ]
        if len(plain) + sum(curve.width for curve in curves) > MAX_BENT_COLUMNS and not switches:
            curves = [curve._replace(shapes=curve.shapes[:, :1]) for curve in curves]
        _check_width(len(plain) + sum(curve.width for curve in curves))
        labels = [(-1, sources[column], False) for column in plain]
        labels += [label for curve in curves for label in curve.labels()]
        terms = np.unique(np.reshape(labels, (-1, 3)), axis=0, return_inverse=True)[1]
        return cls(plain, curves, terms.ravel())

    def expand(self, X: np.ndarray) -> np.ndarray:
        columns = np.empty((len(X), len(self.terms)), order="F")
        for position, column in enumerate(self.plain):
            columns[:, position] = X[:, column]
        for rows in _blocks(len(X)):
            for curve, span in self._spans():
                curve.write(X[rows], columns[rows, span])
        return columns

    def fitted(self, X: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """`expand(X) @ slopes`, for a column of slopes at each level."""
        plain_slopes = np.zeros((X.shape[1], slopes.shape[1]))
        plain_slopes[self.plain] = slopes[: len(self.plain)]
        values = X @ plain_slopes
        for rows in _blocks(len(X)):
            for curve, span in self._spans():
                values[rows] += curve.fitted(X[rows], slopes[span])
        return values

    def constraints(self) -> np.ndarray:
        """Rows whose products with the coefficients must be at least 0."""
        rows = [
            np.pad(curve.rises(), ((0, 0), (span.start, len(self.terms) - span.stop)))
            for curve, span in self._spans()
            if curve.direction
        ]
        return np.vstack([np.zeros((0, len(self.terms))), *rows])

    def _spans(self) -> Iterator[tuple[Curve, slice]]:
        """Each curve, and where its columns are."""
        start = len(self.plain)
        for curve in self.curves:
            yield curve, slice(start, start + curve.width)
            start += curve.width


def _blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS))


def _check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"X comes to at least {n_columns:,} columns once its curves and categories are "
            f"encoded, and the limit is {MAX_COLUMNS:,}. Drop some columns, name fewer in by, or "
            'use boosting, or linear with alpha="cv".'
        )


def _affordable(switches: list[Switch], n_curves: int, n_rows: int) -> list[Switch]:
    """The switches of the features with the fewest categories, while curves keep ten columns."""
    features, sizes = np.unique([switch.feature for switch in switches], return_counts=True)
    order = np.argsort(sizes, kind="stable")
    n_columns = 10 * n_curves * (1 + np.cumsum(sizes[order]))
    chosen = features[order][n_columns <= min(COLUMN_BUDGET, n_rows / 3)]
    return [switch for switch in switches if switch.feature in chosen]
