"""The `forest` model, which reads the target's distribution straight off its leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qmodels import InputError, Rows
from qmodels_plugins.trees.models.base import ForestModel


class QuantileForest(ForestModel):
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
