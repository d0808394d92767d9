"""The `linear` model: from the user's units to the solver's and back."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from qmodels import (
    BaseQuantileModel,
    MatrixEncoder,
    Rows,
    SmallSampleWarning,
    check_choice,
    check_number,
    track,
    typical_deviation,
    weighted_quantile,
)
from qmodels_plugins.linear.preprocessing import solve_levels
from qmodels_plugins.linear.problem import Problem, orthonormalise

# In the solver's units, a coefficient this small is a zero that an interior point only nears.
NEGLIGIBLE = 1e-11
ROWS_PER_COEFFICIENT = 20

_thread_pools = cache(ThreadpoolController)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearQuantiles(BaseQuantileModel):
    """Exact linear quantile regression.

    Parameters
    ----------
    alpha : the L1 penalty, as in scikit-learn: the loss is the weighted mean pinball loss plus
        alpha x the sum of absolute coefficients, in the units of X, with a free intercept.
    fit_intercept : whether the planes have an intercept.
    solver : "interior-point", or "highs" for scikit-learn's much slower `QuantileRegressor`.

    Attributes
    ----------
    coef_ : (levels, columns) coefficients in the units of X, a row for each of `quantiles`.
    intercept_ : (levels,) intercepts.
    coef_names_ : the name of each column, dummies and missing-value indicators included.
    """

    alpha: float = 0.0
    fit_intercept: bool = True
    solver: str = "interior-point"

    def _make_encoder(self) -> MatrixEncoder:
        return MatrixEncoder(drop_first=self.fit_intercept and not self.alpha)

    def _fit(self, X: np.ndarray, rows: Rows) -> None:
        check_number("alpha", self.alpha, 0)
        check_choice("solver", self.solver, ("interior-point", "highs"))
        encoder = self.encoder_
        assert encoder is not None
        low, median, high = weighted_quantile(rows.y, [0.25, 0.5, 0.75], rows.weights)
        y_center = median if self.fit_intercept else 0.0
        y_scale = high - low or typical_deviation(rows.y - y_center, rows.weights)
        # Without an intercept to absorb it, the encoder's centring must be undone.
        x_center = encoder.center / encoder.scale
        problem = self._pose(
            X if self.fit_intercept else X + x_center,
            rows._replace(y=(rows.y - y_center) / y_scale),
            self.alpha / encoder.scale,
        )
        # The matrices are small enough that more BLAS threads only get in each other's way.
        with _thread_pools().limit(limits=1, user_api="blas"):
            planes = self._solve(problem)
        planes = np.where(np.abs(planes) < NEGLIGIBLE, 0, planes * y_scale)

        self.slopes_ = planes[:, int(self.fit_intercept) :]
        self.heights_ = planes[:, 0] + y_center if self.fit_intercept else self.slopes_ @ x_center
        asked = np.abs(np.subtract.outer(np.ravel(self.quantiles), self.levels_)).argmin(axis=1)
        self.coef_ = self.slopes_[asked] / encoder.scale
        self.intercept_ = (self.heights_ - self.slopes_ @ x_center)[asked]
        self.coef_names_ = encoder.names

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return X @ self.slopes_.T + self.heights_

    def _pose(self, X: np.ndarray, rows: Rows, penalties: np.ndarray) -> Problem:
        """The problem, with an intercept column and with the penalty written as rows.

        |b| = pinball(b) + pinball(-b) at any level, so each coefficient gets two rows with y = 0.
        """
        n_rows, n_columns = X.shape
        first = int(self.fit_intercept)
        n_penalty_rows = 2 * n_columns if self.alpha else 0
        design = np.zeros((n_rows + n_penalty_rows, first + n_columns), order="F")
        design[:n_rows, :first], design[:n_rows, first:] = 1, X
        if self.alpha:
            # No loss falls faster than mean |x|: past that, a penalty only spoils the conditioning.
            steepest = np.average(np.abs(X), axis=0, weights=rows.weights)
            penalty_rows = np.diag(n_rows * np.minimum(penalties, 2 * steepest))
            design[n_rows:, first:] = np.vstack([penalty_rows, -penalty_rows])
        return Problem(
            design,
            np.append(rows.y, np.zeros(n_penalty_rows)),
            np.append(rows.weights / rows.weights.mean(), np.ones(n_penalty_rows)),
        )

    def _solve(self, problem: Problem) -> np.ndarray:
        """The (levels, columns) coefficients of `problem`."""
        problem, back = orthonormalise(problem)
        self._warn_if_crowded(back.shape[1])
        if self.solver == "highs" and back.size:
            return np.array([_solve_with_highs(problem, level) for level in self.levels_]) @ back.T
        solving = solve_levels(problem, self.levels_)
        planes, converged = zip(*track(solving, "Solving levels", len(self.levels_)), strict=True)
        if not all(converged):
            warnings.warn(
                f"The solver did not converge at the levels {self.levels_[~np.array(converged)]}. "
                'Look for extreme values in X and y, or set solver="highs".',
                ConvergenceWarning,
                stacklevel=4,
            )
        return np.array(planes) @ back.T

    def _warn_if_crowded(self, n_coefficients: int) -> None:
        # Each plane passes through as many rows as it has coefficients, which narrows intervals.
        if not self.alpha and n_coefficients > max(self.n_rows_ / ROWS_PER_COEFFICIENT, 5):
            warnings.warn(
                f"{self.n_rows_} rows are too few for {n_coefficients} linear coefficients: "
                "intervals will be too narrow. Drop columns, or set a penalty with alpha.",
                SmallSampleWarning,
                stacklevel=5,
            )


def _solve_with_highs(problem: Problem, level: float) -> np.ndarray:
    from sklearn.linear_model import QuantileRegressor

    regressor = QuantileRegressor(quantile=level, alpha=0, fit_intercept=False, solver="highs")
    return regressor.fit(problem.design, problem.y, problem.weights).coef_
