"""Additive fits by penalised least squares, which learn how smooth each term should be.

Each term's coefficients are taken to be normal around 0, with a variance that Schall's (1991)
iteration estimates. Held-out rows then set the overall level of smoothing, which that estimate
gets wrong when rows are related by group or time.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from qmodels import weighted_quantile
from qmodels_plugins.linear.problem import Data

SCHALL_STEPS = 8
HUBER_STEPS = 3
# The factors on all variances that held-out rows choose from.
LOOSENINGS = 4.0 ** np.arange(-4, 2)
# In the target's units: a floor for the noise, which keeps an exact fit well-posed.
MIN_NOISE = 1e-10


class Smooth(NamedTuple):
    plane: np.ndarray
    #: The prior variance of each slope.
    variances: np.ndarray
    #: A row for each fold: the plane of its training rows.
    fold_planes: np.ndarray


class Smoother:
    """Fits any target on the same columns and folds, so their products are found only once."""

    def __init__(self, data: Data, terms: np.ndarray, folds: Sequence[Any]) -> None:
        self.data, self.terms, self.folds = data, terms, folds
        everything = np.arange(len(data.y))
        n_tested = sum(len(fold.test) for fold in folds)
        #: Whether each fold trains on all the others. Folds in time never test the first period.
        self.is_dealt = n_tested == len(everything)
        if self.is_dealt:
            tests = [self._products(fold.test) for fold in folds]
            products = sum(tests[1:], tests[0])
            trains = (products - test for test in tests)
        else:
            products = data.products(data.weights)
            trains = (self._products(fold.train) for fold in folds)
        self.whole = _Part.of(everything, products)
        self.parts = [_Part.of(fold.train, one) for fold, one in zip(folds, trains, strict=True)]

    def fit(self, target: np.ndarray) -> Smooth:
        target = self._tame(target)
        # Each fold learns its own variances: shared ones would have picked terms by its test rows.
        *ridges, whole = self._ridges([*self.parts, self.whole], target, SCHALL_STEPS)
        trials = np.reshape(
            [ridge.solve(loosening)[0] for ridge in ridges for loosening in LOOSENINGS],
            (len(ridges), len(LOOSENINGS), 1 + len(self.terms)),
        )
        errors = np.zeros(len(LOOSENINGS))
        for rows, values in self._held_out(trials):
            errors += self.data.weights[rows] @ (target[rows, None] - values) ** 2
        best = int(np.argmin(errors))
        variances = LOOSENINGS[best] * whole.ratios * whole.noise
        return Smooth(whole.solve(LOOSENINGS[best])[0], variances, trials[:, best])

    def out_of_fold(self, smooth: Smooth, is_used: np.ndarray | bool = True) -> np.ndarray:
        """Each row's value from the fold that left it out, or from all rows if none did."""
        plane, planes = smooth.plane * is_used, smooth.fold_planes * is_used
        if self.is_dealt:
            # A fold's height is low just when its own rows are high, above all if one is heavy.
            # That would give their targets away, so all planes get the same mean.
            planes[:, 0] = plane[0] + (plane[1:] - planes[:, 1:]) @ self.whole.means
        fitted = self.data.fitted(plane)
        for rows, values in self._held_out(planes[:, None]):
            fitted[rows] = values[:, 0]
        return fitted

    def _held_out(self, planes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each fold's test rows, and their values on each of that fold's planes."""
        # One product for all rows is quicker than gathering those of each fold.
        slopes = planes[:, :, 1:].reshape(len(planes) * planes.shape[1], len(self.terms))
        values = (slopes @ self.data.X.T).reshape(*planes.shape[:2], len(self.data.y))
        for fold, fold_values, heights in zip(self.folds, values, planes[:, :, 0], strict=True):
            yield fold.test, fold_values[:, fold.test].T + heights

    def _products(self, rows: np.ndarray) -> np.ndarray:
        return self.data.take(rows).products(self.data.weights[rows])

    def _ridges(self, parts: list[_Part], target: np.ndarray, n_steps: int) -> list[_Ridge]:
        """The target's regression on the rows of each part, from one pass over the columns."""
        members = np.array([np.bincount(part.rows, minlength=len(target)) for part in parts])
        weights = members * self.data.weights
        means = weights @ target / weights.sum(axis=1)
        centred = target - means[:, None]
        weights *= centred
        sums = zip(parts, means, weights @ self.data.X, np.sum(weights * centred, 1), strict=True)
        return [_Ridge(self.terms, *one).learn(n_steps) for one in sums]

    def _tame(self, target: np.ndarray) -> np.ndarray:
        """The target with its wild residuals cut back, as in Huber's regression."""
        fitted = weighted_quantile(target, 0.5, self.data.weights)
        tamed = self._cut_back(target, fitted)
        for _ in range(HUBER_STEPS):
            plane = self._ridges([self.whole], tamed, 3)[0].solve()[0]
            tamed = self._cut_back(target, self.data.fitted(plane))
        return tamed

    def _cut_back(self, target: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        residuals = target - fitted
        large, rare = weighted_quantile(np.abs(residuals), [0.9, 0.98], self.data.weights)
        # Where nine rows in ten are tied, the rest are the signal.
        limit = 2 * large if large > MIN_NOISE else rare
        return fitted + np.clip(residuals, -limit, limit)


class _Part(NamedTuple):
    """Some rows, with the weighted means and centred products of their columns."""

    rows: np.ndarray
    weight: float
    means: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, products: np.ndarray) -> Self:
        weight, sums = products[0, 0], products[0, 1:]
        return cls(rows, weight, sums / weight, products[1:, 1:] - np.outer(sums, sums) / weight)


class _Ridge:
    """A ridge regression in which each slope's prior variance is `ratios` x the noise's."""

    def __init__(
        self, terms: np.ndarray, part: _Part, mean: float, totals: np.ndarray, squares: float
    ) -> None:
        """Less its `mean`, the target has `totals` with the columns and `squares` with itself."""
        self.terms, self.part = terms, part
        self.mean, self.totals, self.squares = mean, totals, squares
        # The start lets each term explain as much as the noise does.
        sizes = np.bincount(terms, part.products.diagonal())[terms] / part.weight
        self.start = np.where(sizes > 1e-10, 1 / np.maximum(sizes, 1e-10), 1e-10)
        self.ratios, self.noise = self.start, 1.0

    def solve(self, loosening: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The plane, and the factor of its equations in units of the prior deviations."""
        roots = np.sqrt(loosening * self.ratios)
        system = self.part.products * roots
        system *= roots[:, None]
        system[np.diag_indices_from(system)] += 1
        factor, _ = lapack.dpotrf(system.T, overwrite_a=True)
        slopes = roots * lapack.dpotrs(factor, roots * self.totals)[0]
        return np.append(self.mean - self.part.means @ slopes, slopes), factor

    def learn(self, n_steps: int) -> Self:
        """Each variance becomes its term's sum of squares over its degrees of freedom."""
        for _ in range(n_steps):
            plane, factor = self.solve()
            slopes, inverse = plane[1:], lapack.dtrtri(factor, overwrite_c=True)[0]
            freedom = np.maximum(1 - np.einsum("ij,ij->i", inverse, inverse), 1e-12)
            unexplained = self.squares - slopes @ self.totals - slopes**2 @ (1 / self.ratios)
            left = max(len(self.part.rows) - 1 - freedom.sum(), 1)
            self.noise = max(unexplained / left, MIN_NOISE)
            variances = np.bincount(self.terms, slopes**2) / np.bincount(self.terms, freedom)
            ratios = variances[self.terms] / self.noise
            self.ratios = np.clip(ratios, 1e-9 * self.start, 1e12 / self.part.weight * self.start)
        return self
