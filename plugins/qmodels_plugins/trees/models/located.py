"""The `forest-residual` and `boosting` models: a location, and a distribution around it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qmodels import InputError, Rows, check_choice, check_number, read_directions
from qmodels_plugins.trees.models.base import ForestModel, TreeModel

# Chances within this of 0 or 1 rest on too few rows, so they come from exponential tails.
TAIL = 0.001


class _LocatedModel(TreeModel):
    """A location, and the distribution of held-out residuals around it."""

    location_: Any
    spread_: Any

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return self.spread_.quantiles(X, self._locate(X), levels)

    def _cdf(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        if not hasattr(self.spread_, "cdf"):
            return super()._cdf(X, y)
        chances = self.spread_.cdf(X, self._locate(X), y)
        far = np.flatnonzero((chances < TAIL) | (chances > 1 - TAIL))
        if len(far):
            tails, is_low = super()._cdf(X[far], y[far]), chances[far] < TAIL
            chances[far] = np.where(is_low, np.minimum(tails, TAIL), np.maximum(tails, 1 - TAIL))
        return chances

    def _held_out_quantiles(self) -> np.ndarray | None:
        locations = self.location_.held_out + self.trend_.held_out
        tested = ~np.isnan(locations)
        quantiles = None
        if tested.any():
            quantiles = self.spread_.held_out_quantiles(locations[tested], self.levels_)
        if quantiles is None:
            return None
        everywhere = np.full((len(locations), len(self.levels_)), np.nan)
        everywhere[tested] = quantiles
        return everywhere

    def _locate(self, X: np.ndarray) -> np.ndarray:
        return self.location_.predict(X) + self.trend_.predict(X)

    def _tested(self, X: np.ndarray, rows: Rows) -> tuple[np.ndarray, Rows, np.ndarray]:
        """The rows that have a held-out location, and those locations."""
        locations = self.location_.held_out + self.trend_.held_out
        tested = np.flatnonzero(~np.isnan(locations))
        if len(tested) == 0:
            # Nothing could be held out, so the spread is all of the target's own.
            return X, rows, np.full(len(X), self._locate(X).mean())
        # Held out whole, such a row would be measured from a location unlike the one in use.
        if (is_heavy := rows.outweighs_a_fold()).any():
            locations[is_heavy] = self._locate(X[is_heavy])
        return X[tested], rows.take(tested), locations[tested]


@dataclass(eq=False, repr=False, kw_only=True)
class ResidualForest(_LocatedModel, ForestModel):
    """A forest's mean plus quantiles of its out-of-bag residuals.

    Parameters
    ----------
    width : "local" lets a second forest predict the residual quantiles. "constant" gives every row
        the same ones, which is right only if the noise is the same everywhere.

    The other parameters are those of `QuantileForest`. `min_samples_leaf` and `max_features` are
    for the mean; the second forest chooses its own.
    """

    width: str = "local"

    def _grow(self, X: np.ndarray, rows: Rows, rng: np.random.Generator) -> None:
        from qmodels_plugins.trees.forest import Plan
        from qmodels_plugins.trees.mean import ForestMean
        from qmodels_plugins.trees.residuals import ConstantWidth, LocalWidth

        check_choice("width", self.width, ("local", "constant"))
        features, plan = self.schema_.features, self._plan()
        self.location_ = ForestMean(X, self._without_trend(rows), features, plan, rng)
        self.min_samples_leaf_ = self.location_.forest.min_leaf
        X, rows, locations = self._tested(X, rows)
        if self.width == "constant":
            self.spread_ = ConstantWidth(rows, locations)
        else:
            plan = Plan(
                plan.n_trees, calibrate=plan.calibrate, n_jobs=plan.n_jobs, levels=plan.levels
            )
            monotone = self._directions() != 0
            self.spread_ = LocalWidth(X, rows, locations, features, monotone, plan, rng)

    def predict_mean(self, X: Any) -> np.ndarray:
        """The forest's mean for each row."""
        check_is_fitted(self)
        return self.support_.confine(self._locate(self._read(X)))


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedQuantiles(_LocatedModel):
    """A boosted, robust location, with a forest for the distribution around it.

    Parameters
    ----------
    monotone : columns that every quantile must rise (1) or fall (-1) with, such as {"area": 1}.
        An array's columns go by position.
    n_estimators : the most rounds of boosting. It stops sooner when held-out error stops falling.
    learning_rate : the share of each tree's step that is taken.
    max_depth : the most splits above a leaf of a boosted tree.
    trend : "linear" fits a linear part first, to follow a trend out of the training range.
    n_jobs : the number of threads, or -1 for all. It never changes the result.

    Attributes
    ----------
    n_estimators_ : the rounds that were kept.
    """

    monotone: Mapping[Hashable, int] | None = None
    n_estimators: int = 600
    learning_rate: float = 0.12
    max_depth: int = 8

    def _directions(self) -> np.ndarray:
        return read_directions(self.monotone, self.schema_.columns)

    def _grow(self, X: np.ndarray, rows: Rows, rng: np.random.Generator) -> None:
        from qmodels_plugins.trees.boosting import BoostedLocation, BoostingPlan
        from qmodels_plugins.trees.forest import Plan
        from qmodels_plugins.trees.residuals import LocalWidth

        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("max_depth", self.max_depth, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-6)
        if self.learning_rate > 1:
            raise InputError(f"learning_rate={self.learning_rate!r} must be at most 1.")
        features, directions = self.schema_.features, self._directions()
        plan = BoostingPlan(
            int(self.n_estimators),
            min(int(self.max_depth), len(X)),
            float(self.learning_rate),
            directions,
            self.n_jobs,
        )
        self.location_ = BoostedLocation(X, self._without_trend(rows), features, plan, rng)
        self.n_estimators_ = self.location_.steps.n_trees // self.location_.n_voters
        # A heavy row is measured from the members' mean, so averaging has no more to take off.
        error_ratio = 1.0 if rows.outweighs_a_fold().any() else self.location_.error_ratio
        X, rows, locations = self._tested(X, rows)
        forest_plan = Plan(n_jobs=self.n_jobs, levels=tuple(self.levels_))
        monotone = directions != 0
        self.spread_ = LocalWidth(
            X, rows, locations, features, monotone, forest_plan, rng, error_ratio
        )
