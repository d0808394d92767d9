"""The distribution of the target around a location, learnt on held-out residuals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qmodels import Feature, Rows, TargetScale, tamed_sizes, weighted_quantile
from qmodels_plugins.trees.forest import Forest, Plan

# The scale at either end of the locations is at least this share of the average.
LEAST_SCALE = 0.02
SCALE_ITERATIONS = 30
BLUR = 0.25


class ConstantWidth:
    """The same residual quantiles for every row."""

    def __init__(self, rows: Rows, locations: np.ndarray) -> None:
        self.residuals, self.weights = rows.y - locations, rows.weights

    def quantiles(self, X: np.ndarray, locations: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return locations[:, None] + weighted_quantile(self.residuals, levels, self.weights)

    def held_out_quantiles(self, locations: np.ndarray, levels: np.ndarray) -> np.ndarray | None:
        return self.quantiles(np.empty(0), locations, levels)


class LocalWidth:
    """location + scale(location) x a residual quantile, which a forest predicts.

    If the `monotone` features reach the quantiles through the location alone, and the quantiles
    rise with the location, every level is monotone. So the forest then sees neither.
    """

    def __init__(
        self,
        X: np.ndarray,
        rows: Rows,
        locations: np.ndarray,
        features: list[Feature],
        monotone: np.ndarray,
        plan: Plan,
        rng: np.random.Generator,
        error_ratio: float = 1.0,
    ) -> None:
        self.monotone, self.target = monotone, TargetScale.learn(rows)
        self.error_ratio, centers = error_ratio, self._centers(locations)
        residuals = self.target.apply(rows.y) - centers
        # Leaving a row out moves its location away from its target, and a forest would read the
        # target from that. Noise hides the hint.
        typical = np.average(tamed_sizes(residuals, rows.weights), weights=rows.weights)
        blurred = centers + rng.normal(scale=BLUR * typical, size=len(X))
        self.scale = _Scale.learn(blurred, residuals, rows.weights)
        seen = [feature for feature, hidden in zip(features, monotone, strict=True) if not hidden]
        self.forest = Forest(
            self._inputs(X, blurred),
            rows._replace(y=error_ratio * residuals / self.scale.at(centers)),
            [*seen, Feature("")],
            replace(plan, on_residuals=True),
            rng,
        )

    def quantiles(self, X: np.ndarray, locations: np.ndarray, levels: np.ndarray) -> np.ndarray:
        centers = self._centers(locations)
        residuals = self.forest.read(self._inputs(X, centers), levels).quantiles
        return self._place(centers, residuals)

    def cdf(self, X: np.ndarray, locations: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The chance of the residuals that would be placed at or below y."""
        centers = self._centers(locations)
        residuals = np.append(-np.inf, self.forest.training.neighbours.y)
        # Placing has flat parts, so no inverse. It never falls, so bisection finds the last one.
        low, high = np.zeros(len(y), np.intp), np.full(len(y), len(residuals) - 1)
        for _ in range((len(residuals) - 1).bit_length()):
            middle = np.maximum((low + high + 1) // 2, 1)
            is_reached = self._place(centers, residuals[middle, None])[:, 0] <= y
            low, high = np.where(is_reached, middle, low), np.where(is_reached, high, middle - 1)
        return self.forest.read(self._inputs(X, centers), y=residuals[low]).through

    def held_out_quantiles(self, locations: np.ndarray, levels: np.ndarray) -> np.ndarray | None:
        """The quantiles of the training rows, whose `locations` these are, at the plan's levels."""
        residuals = self.forest.held_out_quantiles()
        if residuals is None:
            return None
        return self._place(self._centers(locations), residuals / self.error_ratio)

    def _place(self, centers: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        if self.monotone.any():
            residuals = self.scale.keep_rising(residuals)
        return self.target.restore(centers[:, None] + self.scale.at(centers)[:, None] * residuals)

    def _centers(self, locations: np.ndarray) -> np.ndarray:
        return (locations - self.target.center) / self.target.scale

    def _inputs(self, X: np.ndarray, centers: np.ndarray) -> np.ndarray:
        last = np.zeros(len(X)) if self.monotone.any() else centers
        return np.c_[X[:, ~self.monotone], last]


@dataclass(frozen=True)
class _Scale:
    """The residuals' typical size: linear in the location, and flat beyond its training range."""

    ends: np.ndarray
    sizes: np.ndarray

    @classmethod
    def learn(cls, centers: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> Self:
        """Laplace maximum likelihood, by multiplicative steps that keep both sizes positive."""
        ends, observed = np.array([centers.min(), centers.max()]), tamed_sizes(residuals, weights)
        average = np.average(observed, weights=weights)
        sizes = np.full(2, average or 1.0)
        if ends[0] < ends[1] and average > 0:
            shares = np.array([ends[1] - centers, centers - ends[0]]) / (ends[1] - ends[0])
            for _ in range(SCALE_ITERATIONS):
                fitted = sizes @ shares
                sizes *= shares @ (weights * observed / fitted**2) / (shares @ (weights / fitted))
                sizes = np.maximum(sizes, LEAST_SCALE * average)
        return cls(ends, sizes)

    def at(self, centers: np.ndarray) -> np.ndarray:
        return np.interp(centers, self.ends, self.sizes)

    def keep_rising(self, residuals: np.ndarray) -> np.ndarray:
        """Limit residuals so that center + scale x residual rises: slope x residual > -1."""
        if self.sizes[0] == self.sizes[1]:
            return residuals
        limit = -0.999 * (self.ends[1] - self.ends[0]) / (self.sizes[1] - self.sizes[0])
        return np.maximum(residuals, limit) if limit < 0 else np.minimum(residuals, limit)
