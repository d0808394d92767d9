"""The tree models as users see them: their parameters, and how their stages fit together.

Stages are imported where they are used, so that listing the models does not load numba.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qmodels import BaseQuantileModel, InputError, Rows, check_choice, check_number, read_directions
from qmodels_plugins.trees.parameters import count_features
from qmodels_plugins.trees.splitting import splittable
from qmodels_plugins.trees.trend import LinearTrend, NoTrend

if TYPE_CHECKING:
    from qmodels_plugins.trees.forest import Plan


@dataclass(eq=False, repr=False, kw_only=True)
class _TreeModel(BaseQuantileModel):
    trend: str | None = None
    n_jobs: int | None = -1

    any_level = True

    def warm_up(self) -> None:
        X = np.arange(40.0)[:, None]
        type(self)(random_state=0).fit(X, X[:, 0]).predict(X)

    @classmethod
    def helper_classes(cls) -> dict[str, type]:
        from qmodels_plugins.trees import binning, boosting, forest, mean, residuals

        return {
            "Binner": binning.Binner,
            "BoostedLocation": boosting.BoostedLocation,
            "ConstantWidth": residuals.ConstantWidth,
            "Forest": forest.Forest,
            "ForestMean": mean.ForestMean,
            "LinearTrend": LinearTrend,
            "LocalWidth": residuals.LocalWidth,
            "NoTrend": NoTrend,
            "Plan": forest.Plan,
            "Scale": residuals._Scale,
            "View": binning._View,
        }

    def _make_encoder(self) -> None:
        return None

    def _fit(self, X: np.ndarray, rows: Rows) -> None:
        check_choice("trend", self.trend, (None, "linear"))
        if self.n_jobs is not None and (self.n_jobs == 0 or not _is_whole(self.n_jobs)):
            raise InputError(f"n_jobs={self.n_jobs!r} must be a number of threads, or -1 for all.")
        rows = splittable(rows)
        self.trend_: LinearTrend | NoTrend = NoTrend()
        if self.trend:
            self.trend_ = LinearTrend(X, rows, self.schema_.features, self._directions())
        self._grow(X, rows, self._rng())

    def _grow(self, X: np.ndarray, rows: Rows, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _directions(self) -> np.ndarray:
        return np.zeros(len(self.schema_.features))

    def _without_trend(self, rows: Rows) -> Rows:
        return rows._replace(y=rows.y - self.trend_.held_out)


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestModel(_TreeModel):
    n_estimators: int = 100
    max_depth: int | None = None
    min_samples_leaf: int | str = "auto"
    max_features: int | float | str | None = "auto"
    bootstrap: bool = True
    calibrate: bool = True

    def _plan(self) -> "Plan":
        from qmodels_plugins.trees.forest import Plan

        check_number("n_estimators", self.n_estimators, 1, whole=True)
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 1, whole=True)
        if self.min_samples_leaf != "auto":
            check_number("min_samples_leaf", self.min_samples_leaf, 1, whole=True)
        check_choice("bootstrap", self.bootstrap, (True, False))
        check_choice("calibrate", self.calibrate, (True, False))
        return Plan(
            n_trees=int(self.n_estimators),
            min_leaf=None if self.min_samples_leaf == "auto" else int(self.min_samples_leaf),
            max_depth=None if self.max_depth is None else int(self.max_depth),
            n_features=count_features(self.max_features, len(self.schema_.features)),
            bootstrap=self.bootstrap,
            calibrate=self.calibrate,
            n_jobs=self.n_jobs,
            levels=tuple(self.levels_),
        )


class QuantileForest(_ForestModel):
    """A quantile regression forest: leaf distributions, at any level.

    Parameters
    ----------
    n_estimators : the number of trees.
    max_depth : the most splits above a leaf, or None for no limit.
    min_samples_leaf : the fewest in-bag rows in a leaf. "auto" chooses by held-out loss.
    max_features : the features that each split tries: a count, a share, "sqrt", "log2", None for
        all, or "auto" for a mix of trees that try all and trees that try some.
    bootstrap : whether each tree grows on a resample of the rows, or of the groups.
    calibrate : correct the levels on held-out rows. With False, this is exactly the estimator of
        Meinshausen (2006).
    trend : "linear" fits a linear part first, to follow a trend out of the training range.
    n_jobs : the number of threads, or -1 for all. It never changes the result.

    Attributes
    ----------
    min_samples_leaf_ : the leaf size in use.
    """

    def _grow(self, X: np.ndarray, rows: Rows, rng: np.random.Generator) -> None:
        from qmodels_plugins.trees.forest import Forest

        features = self.schema_.features
        self.forest_ = Forest(X, self._without_trend(rows), features, self._plan(), rng)
        self.min_samples_leaf_ = self.forest_.min_leaf

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return self.forest_.read(X, levels).quantiles + self.trend_.predict(X)[:, None]

    def _cdf(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.forest_.read(X, y=y - self.trend_.predict(X)).through

    def _held_out_quantiles(self) -> np.ndarray | None:
        quantiles = self.forest_.held_out_quantiles()
        return None if quantiles is None else quantiles + self.trend_.held_out[:, None]

    def predict_mean(self, X: Any) -> np.ndarray:
        """The mean of each row's leaf distribution."""
        check_is_fitted(self)
        features = self._read(X)
        mean = self.forest_.read(features).mean + self.trend_.predict(features)
        return self.support_.confine(mean)

    def oob_quantiles(self, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """The quantiles of each training row, from the trees that left out it and its group.

        A row that has no weight, or that every tree grew on, gets NaN.
        """
        check_is_fitted(self)
        if not self.forest_.plan.bootstrap:
            raise InputError("No row is out of bag. Refit with bootstrap=True.")
        grid, columns = self._grid_for(quantiles)
        predictions = self.forest_.read_out_of_bag(grid).quantiles + self.trend_.held_out[:, None]
        return self._by_given_row(predictions, columns)


class _LocatedModel(_TreeModel):
    """A location, and the distribution of held-out residuals around it."""

    location_: Any
    spread_: Any

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return self.spread_.quantiles(X, self._locate(X), levels)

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
        return X[tested], rows.take(tested), locations[tested]


@dataclass(eq=False, repr=False, kw_only=True)
class ResidualForest(_LocatedModel, _ForestModel):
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
        X, rows, locations = self._tested(X, rows)
        forest_plan = Plan(n_jobs=self.n_jobs, levels=tuple(self.levels_))
        self.spread_ = LocalWidth(
            X,
            rows,
            locations,
            features,
            directions != 0,
            forest_plan,
            rng,
            self.location_.error_ratio,
        )


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer)
