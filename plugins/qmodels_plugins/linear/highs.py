"""The same planes from scikit-learn's `QuantileRegressor`, which solves with HiGHS."""

from collections.abc import Iterator

import numpy as np

from qmodels_plugins.linear.problem import Data, Fit


def solve_by_highs(
    data: Data, intercept: bool, stretch: np.ndarray, alpha: float, levels: np.ndarray
) -> Iterator[Fit]:
    """scikit-learn has one penalty for all columns, so each is stretched to suit it."""
    from sklearn.linear_model import QuantileRegressor

    X = data.X * stretch
    for level in levels:
        regressor = QuantileRegressor(quantile=level, alpha=alpha, fit_intercept=intercept)
        regressor.fit(X, data.y, data.weights)
        # It gives its own warning if it fails.
        yield Fit(np.append(regressor.intercept_, regressor.coef_ * stretch), True)
