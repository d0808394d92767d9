"""Additive fits by penalised least squares, which learn how smooth each term should be.

Each term's coefficients are taken to be normal around 0, with a variance that Schall's (1991)
iteration estimates. Held-out rows then set the overall level of smoothing, which that estimate
gets wrong when rows are related by group or time.
"""

from collections.abc import Sequence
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
    #: For each fold, the plane of its training rows.
    fold_planes: list[np.ndarray]


class Smoother:
    """Fits any target on the same columns and folds, so their products are found only once."""

    def __init__(self, data: Data, terms: np.ndarray, folds: Sequence[Any]) -> None:
        self.data, self.terms, self.folds = data, terms, folds
        self.tests = [data.take(fold.test) for fold in folds]
        products = data.products(data.weights)
        self.whole = _Part.of(np.arange(len(data.y)), products)
        self.parts = [
            _Part.of(
                fold.train,
                products - test.products(test.weights)
                if len(fold.train) + len(fold.test) == len(data.y)
                else data.take(fold.train).products(data.weights[fold.train]),
            )
            for fold, test in zip(folds, self.tests, strict=True)
        ]

    def fit(self, target: np.ndarray) -> Smooth:
        target = self._tame(target)
        # Each fold learns its own variances: shared ones would have picked terms by its test rows.
        ridges = [_Ridge(part, self.data, target, self.terms).learn() for part in self.parts]
        trials = [[ridge.solve(loosening)[0] for ridge in ridges] for loosening in LOOSENINGS]
        errors = [self._held_out_error(target, planes) for planes in trials]
        best = int(np.argmin(errors))
        ridge = _Ridge(self.whole, self.data, target, self.terms).learn()
        variances = LOOSENINGS[best] * ridge.ratios * ridge.noise
        return Smooth(ridge.solve(LOOSENINGS[best])[0], variances, trials[best])

    def out_of_fold(self, smooth: Smooth, is_used: np.ndarray | bool = True) -> np.ndarray:
        """Each row's value from the fold that left it out, or from all rows if none did."""
        values = self.data.fitted(smooth.plane * is_used)
        for fold, test, plane in zip(self.folds, self.tests, smooth.fold_planes, strict=True):
            values[fold.test] = test.fitted(plane * is_used)
        return values

    def _held_out_error(self, target: np.ndarray, planes: list[np.ndarray]) -> float:
        return sum(
            test.weights @ (target[fold.test] - test.fitted(plane)) ** 2
            for fold, test, plane in zip(self.folds, self.tests, planes, strict=True)
        )

    def _tame(self, target: np.ndarray) -> np.ndarray:
        """The target with its wild residuals cut back, as in Huber's regression."""
        fitted = weighted_quantile(target, 0.5, self.data.weights)
        tamed = self._cut_back(target, fitted)
        for _ in range(HUBER_STEPS):
            plane = _Ridge(self.whole, self.data, tamed, self.terms).learn(3).solve()[0]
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

    def __init__(self, part: _Part, data: Data, target: np.ndarray, terms: np.ndarray) -> None:
        self.part, self.terms = part, terms
        weights = data.weights * np.bincount(part.rows, minlength=len(target))
        self.mean = weights @ target / part.weight
        centred = target - self.mean
        self.totals, self.squares = (weights * centred) @ data.X, weights @ centred**2
        # The start lets each term explain as much as the noise does.
        sizes = np.bincount(terms, part.products.diagonal())[terms] / part.weight
        self.start = np.where(sizes > 1e-10, 1 / np.maximum(sizes, 1e-10), 1e-10)
        self.ratios, self.noise = self.start, 1.0

    def solve(self, loosening: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The plane, and the factor of its equations in units of the prior deviations."""
        roots = np.sqrt(loosening * self.ratios)
        system = self.part.products * roots * roots[:, None]
        system[np.diag_indices_from(system)] += 1
        factor, _ = lapack.dpotrf(system.T, overwrite_a=True)
        slopes = roots * lapack.dpotrs(factor, roots * self.totals)[0]
        return np.append(self.mean - self.part.means @ slopes, slopes), factor

    def learn(self, n_steps: int = SCHALL_STEPS) -> Self:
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
