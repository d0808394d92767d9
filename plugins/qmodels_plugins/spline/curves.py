"""From a location and a spread to a curve for each level, by exact penalised quantile regression.

    quantile(x) = intercept + a x location(x) + b x spread(x) + monotone(x) + departure(x)

The location and the spread carry what all levels share. They enter as out-of-fold values, so the
intercept, a and b are fitted to errors like those of new rows, which calibrates the curves. The
departure lets each level have a shape of its own, as far as held-out rows bear that out. Monotone
curves stay out of the other parts, so that the solver has them whole to constrain.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from qmodels import Rows, make_folds, typical_deviation
from qmodels_plugins.linear.planes import collect_planes
from qmodels_plugins.linear.problem import Data, Fit, Penalty
from qmodels_plugins.linear.solver import Solver
from qmodels_plugins.linear.tuning import choose_strength
from qmodels_plugins.spline.censoring import censor
from qmodels_plugins.spline.smoothing import Smoother

N_FOLDS = 5
# Folds are dealt again while the cells of all the deals come to no more than this.
DEALT_CELLS = 60_000
MAX_DEALS = 5
# Each direction of the departure is fitted in sample, and narrows intervals by up to 1 / rows.
ROWS_PER_DIRECTION = 60
MAX_DIRECTIONS = 60
# The departure's precision, relative to that of the spread's own curves.
STIFFNESSES = 10.0 ** np.arange(2, -4, -1)
# a and b are near 1 in size. Saying so keeps a flat location's noise from being magnified.
SHARED_VARIANCE = 9.0


class _Stack(NamedTuple):
    """The columns of the formula above, in its order."""

    data: Data
    #: Takes a plane on these columns to one on the basis.
    to_basis: np.ndarray
    n_departures: int
    mean_error: float

    def penalty(self, constraints: np.ndarray, stiffness: float) -> Penalty:
        precisions = np.ones(self.to_basis.shape[1])
        precisions[:3] = 0, 1 / SHARED_VARIANCE, 1 / SHARED_VARIANCE
        precisions[len(precisions) - self.n_departures :] = stiffness
        # The pinball loss is about 0.6 x the mean error times a log-likelihood.
        ridge = 0.6 * self.mean_error * np.diag(precisions)
        # At this price, no gain in the loss can pay for breaking a constraint.
        prices = np.full(len(constraints), 10 * self.data.weights.sum())
        return Penalty(constraints @ self.to_basis[1:], prices, np.ones(len(prices)), ridge)


def fit_curves(
    data: Data,
    rows: Rows,
    terms: np.ndarray,
    constraints: np.ndarray,
    levels: np.ndarray,
    floor: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """A plane on the basis columns for each level, with `constraints @ slopes` at least 0.

    `floor`, which may be minus infinity, is what lower predictions will be raised to.
    """
    # On a small table the luck of one deal of folds shows in the curves, so several are averaged.
    n_deals = np.clip(DEALT_CELLS // max(data.X.size, 1), 1, MAX_DEALS if rows.time is None else 1)
    smoothers = (Smoother(data, terms, make_folds(rows, N_FOLDS, rng)) for _ in range(n_deals))
    planes = [_solve_levels(one, rows, constraints, levels, floor, rng) for one in smoothers]
    return np.mean(planes, axis=0)


def _solve_levels(
    smoother: Smoother,
    rows: Rows,
    constraints: np.ndarray,
    levels: np.ndarray,
    floor: float,
    rng: np.random.Generator,
) -> np.ndarray:
    folds, stack = smoother.folds, _stack(smoother, np.abs(constraints).sum(axis=0) > 0)
    # With times, the first period is in no test fold.
    tested = np.sort(np.concatenate([fold.test for fold in folds] or [np.arange(len(rows.y))]))
    data, rows = stack.data.take(tested), rows.take(tested)

    def solve(part: Data, stiffness: float, levels: np.ndarray) -> Iterator[Fit]:
        return Solver(part, True, stack.penalty(constraints, stiffness)).solve_levels(levels)

    stiffness = STIFFNESSES[0]
    if stack.n_departures:
        stiffness = choose_strength(solve, STIFFNESSES, data, rows, levels, rng)

    def refit(level: float, part: Data) -> Fit:
        return next(solve(part, stiffness, np.array([level])))

    fits = (
        censor(fit, partial(refit, level), data, floor, level)
        for fit, level in zip(solve(data, stiffness, levels), levels, strict=True)
    )
    return collect_planes(fits, levels) @ stack.to_basis.T


def _stack(smoother: Smoother, is_monotone: np.ndarray) -> _Stack:
    X, y, weights = smoother.data
    location = smoother.fit(y)
    errors = np.abs(y - smoother.out_of_fold(location))
    spread = smoother.fit(errors)

    is_shared = np.append(True, ~is_monotone)
    shared = np.column_stack([location.plane * is_shared, spread.plane * is_shared])
    monotone = np.diag(np.sqrt(location.variances + 3 * spread.variances))[:, is_monotone]
    variances = (spread.variances + 0.01 * location.variances) * ~is_monotone
    most = min(sum(len(fold.test) for fold in smoother.folds) // ROWS_PER_DIRECTION, MAX_DIRECTIONS)
    departures = _departures(smoother.whole.products, shared[1:], variances, most)
    free = np.hstack([monotone, departures])

    out_of_fold = [smoother.out_of_fold(smooth, is_shared) for smooth in (location, spread)]
    return _Stack(
        Data(np.vstack([*out_of_fold, free.T @ X.T]).T, y, weights),
        np.hstack([np.eye(len(shared), 1), shared, np.pad(free, ((1, 0), (0, 0)))]),
        departures.shape[1],
        typical_deviation(np.minimum(errors, 10), weights),
    )


def _departures(
    products: np.ndarray, shared: np.ndarray, variances: np.ndarray, most: int
) -> np.ndarray:
    """The combinations of columns that hold most of the prior variance beside the `shared` ones.

    A departure that could copy the location would leak the target: a row's out-of-fold location
    differs from the full one by what its own fold taught.
    """
    overlaps = shared.T @ products
    deviations = np.diag(np.sqrt(variances))
    deviations -= shared @ np.linalg.lstsq(overlaps @ shared, overlaps @ deviations)[0]
    sizes, vectors = np.linalg.eigh(deviations.T @ products @ deviations)
    count = min(most, int(np.sum(sizes > 1e-6 * (products.diagonal() @ variances))))
    return deviations @ vectors[:, len(sizes) - count :]
