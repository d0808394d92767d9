"""The `linear` model: from the user's units to the solver's and back."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from qmodels import (
    BaseQuantileModel,
    InputError,
    MatrixEncoder,
    Rows,
    SmallSampleWarning,
    check_choice,
    check_number,
    mean_pinball,
    one_thread,
    unknown_name,
    weighted_quantile,
)
from qmodels_plugins.checking import check_array, check_indices, require
from qmodels_plugins.linear.highs import solve_by_highs
from qmodels_plugins.linear.planes import TargetUnits, collect_planes, compile_solver
from qmodels_plugins.linear.problem import Data, Fit, Matrix, compress

# These modules load numba, statsmodels or matplotlib, so methods import them when called.
if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qmodels_plugins.linear.inference import Inference, SlopeTest

# An interval misses about coefficients / rows more than it should: at this ratio, 3 points.
ROWS_PER_COEFFICIENT = 30
INTERCEPT = "Intercept"


@dataclass(eq=False, repr=False, kw_only=True)
class LinearQuantiles(BaseQuantileModel):
    """Exact linear quantile regression, on dense or sparse X.

    Parameters
    ----------
    alpha : the L1 penalty, as in scikit-learn: the loss is the weighted mean pinball loss plus
        alpha x the sum of absolute coefficients, in the units of X, with a free intercept.
        "cv" chooses a penalty on standardised columns by held-out pinball loss.
    fit_intercept : whether the planes have an intercept.
    solver : "interior-point", or "highs" for scikit-learn's much slower `QuantileRegressor`.
    formula : such as "log(wage) ~ experience + I(experience**2)". With a left side, `fit` takes
        the table alone, and predictions are of that side.

    Attributes
    ----------
    coef_ : (levels, columns) coefficients in the units of X, a row for each of `quantiles`.
    intercept_ : (levels,) intercepts.
    coef_names_ : the name of each column, dummies and missing-value indicators included.
    aliased_ : the names of the columns that earlier ones determine. Their coefficients are 0.
    alpha_ : the penalty that was used.
    """

    alpha: float | str = 0.0
    fit_intercept: bool = True
    solver: str = "interior-point"
    formula: str | None = None

    accepts_sparse = True
    groups_twins = False  # Groups would cluster the standard errors.

    def warm_up(self) -> None:
        compile_solver()

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn from a table and a target, or from a table and the model's formula."""
        if not (isinstance(self.alpha, str) and self.alpha == "cv"):
            check_number('alpha (unless it is "cv")', self.alpha, 0)
        check_choice("solver", self.solver, ("interior-point", "highs"))
        self.terms_, self.has_intercept_ = None, bool(self.fit_intercept)
        if self.formula is not None:
            from qmodels_plugins.linear.formula import Terms

            self.terms_, X, y = Terms.learn(self.formula, X, y)
            self.has_intercept_ &= self.terms_.has_intercept
        return super().fit(X, y, sample_weight, groups, time)

    def summary(
        self, se: str | None = None, confidence: float = 0.95, n_draws: int = 200
    ) -> pd.DataFrame:
        """The coef, std_err, lower, upper and p_value for each level and term.

        `se` is "nid", "iid", "kernel", "bootstrap" (of `n_draws` fits) or "cluster". By default it
        is "nid", or "cluster" if `fit` was given groups.
        """
        with one_thread():
            return self._inference(se, n_draws).summary(confidence)

    # Public methods quote types that load late, or `inspect.signature` would fail on them.
    def test_equal_slopes(self, se: str | None = None, n_draws: int = 200) -> "SlopeTest":  # noqa: UP037
        """A joint test that every slope is the same at all of `quantiles`."""
        with one_thread():
            return self._inference(se, n_draws).test_equal_slopes(int(self.has_intercept_))

    def pseudo_r2(self) -> pd.Series:
        """The share of a constant's training loss that each plane removes (Koenker and Machado)."""
        check_is_fitted(self)
        _, y, weights = self.data_
        shares = {}
        for position in np.unique(self._asked()):
            level = self.levels_[[position]]
            fitted = self.data_.fitted(self.planes_[position])[:, None]
            baseline = mean_pinball(y, weighted_quantile(y, level, weights), level, weights)
            loss = mean_pinball(y, fitted, level, weights)
            shares[level[0]] = 1 - loss / baseline if baseline else np.nan
        return pd.Series(shares, name="pseudo_r2").rename_axis("level")

    def plot_coefficients(
        self,
        terms: Sequence[str] | None = None,
        se: str | None = None,
        confidence: float = 0.95,
        n_draws: int = 200,
    ) -> "Figure":  # noqa: UP037
        """Each coefficient against the level, with its band and the least-squares value."""
        from qmodels_plugins.linear.plot import plot_coefficients

        inference = self._inference(se, n_draws)
        means = self._estimates(inference.least_squares()[None]).iloc[0].drop(self.aliased_)
        chosen = list(means.index if terms is None else np.atleast_1d(terms).tolist())
        for term in set(chosen) - set(means.index):
            raise unknown_name("term", term, means.index)
        with one_thread():
            return plot_coefficients(inference.summary(confidence), means[chosen], confidence)

    @classmethod
    def helper_classes(cls) -> dict[str, type]:
        return {"Data": Data, "TargetUnits": TargetUnits}

    def export_state(self) -> dict[str, Any]:
        state = super().export_state()
        return state | {"terms_": state["terms_"].export()} if state.get("terms_") else state

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        if self.formula is not None or state.get("terms_") is not None:
            from qmodels_plugins.linear.formula import Terms, check_formula

            check_formula(self.formula or "")
            if state.get("terms_") is not None:
                self.terms_ = Terms.restore(**state["terms_"])
        if "support_" in state:
            self._check_restored()

    def _make_encoder(self) -> MatrixEncoder:
        return MatrixEncoder(
            drop_first=self.has_intercept_ and not self.alpha,
            rough_scale=True,
            allow_sparse=self.has_intercept_,  # Without one, `_uncentre` must add to every cell.
        )

    def _read(self, X: Any) -> np.ndarray:
        return super()._read(X if self.terms_ is None else self.terms_.read(X))

    def _fit(self, X: Matrix, rows: Rows) -> None:
        assert self.encoder_ is not None
        self.coef_names_, self.x_scale_ = self.encoder_.names, self.encoder_.scale
        self.x_shift_ = self.encoder_.center / self.encoder_.scale
        self.target_ = TargetUnits.learn(rows, centred=self.has_intercept_)
        # The rows are kept because standard errors, which cost several fits, wait until asked for.
        self.data_, self.groups_ = self.target_.data(compress(self._uncentre(X)), rows), rows.groups
        self.aliased_: list[str] = []
        with one_thread():
            fits = self._penalised_fits(rows) if self.alpha else self._plain_fits()
            self.planes_ = collect_planes(fits, self.levels_)
        self.intercept_, self.coef_ = self._in_user_units(self.planes_[self._asked()])

    def _predict(self, X: Matrix, levels: np.ndarray) -> np.ndarray:
        fitted = self._uncentre(X) @ self.planes_[:, 1:].T + self.planes_[:, 0]
        return self.target_.to_user_units(fitted)

    def _uncentre(self, X: Matrix) -> Matrix:
        """Without an intercept to absorb it, the encoder's centring must be undone."""
        return X if self.has_intercept_ or sparse.issparse(X) else X + self.x_shift_

    def _plain_fits(self) -> Iterator[Fit]:
        from qmodels_plugins.linear.solver import Solver

        self.alpha_ = 0.0
        solver = Solver(self.data_, self.has_intercept_)
        is_aliased = solver.coordinates.is_aliased[1:]
        self.aliased_ = [self.coef_names_[column] for column in np.flatnonzero(is_aliased)]
        self._warn_if_crowded(solver.rank)
        if self.solver == "highs" and solver.rank:
            return solve_by_highs(
                self.data_, self.has_intercept_, 1.0 * ~is_aliased, 0, self.levels_
            )
        return solver.solve_levels(self.levels_)

    def _penalised_fits(self, rows: Rows) -> Iterator[Fit]:
        from qmodels_plugins.linear import lasso

        data, intercept = self.data_, self.has_intercept_
        if isinstance(self.alpha, str):
            self.alpha_ = lasso.choose_alpha(data, rows, intercept, self.levels_, self._rng())
            prices = lasso.column_spreads(data, intercept)
        else:
            self.alpha_, prices = self.alpha, 1 / self.x_scale_
        if self.solver == "highs":
            stretch = 1 / np.where(prices > 0, prices, np.inf)
            return solve_by_highs(data, intercept, stretch, self.alpha_, self.levels_)
        return lasso.solve_lasso(data, intercept, self.alpha_ * prices, self.levels_)

    def _asked(self) -> np.ndarray:
        """The position of each of `quantiles` among the fitted levels."""
        return np.abs(np.subtract.outer(np.ravel(self.quantiles), self.levels_)).argmin(axis=1)

    def _in_user_units(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts and the coefficients."""
        heights = (planes[:, 0] - planes[:, 1:] @ self.x_shift_) * self.target_.scale
        intercepts = heights + self.target_.centre if self.has_intercept_ else np.zeros(len(planes))
        return intercepts, planes[:, 1:] * self.target_.scale / self.x_scale_

    def _estimates(self, planes: np.ndarray) -> pd.DataFrame:
        terms = pd.Index([INTERCEPT, *self.coef_names_], name="term")
        table = pd.DataFrame(np.column_stack(self._in_user_units(planes)), columns=terms)
        return table if self.has_intercept_ else table.iloc[:, 1:]

    def _inference(self, se: str | None, n_draws: int) -> Inference:
        from qmodels_plugins.linear.inference import Inference
        from qmodels_plugins.linear.solver import Solver

        check_is_fitted(self)
        if self.alpha_:
            raise InputError(
                "A penalty biases the coefficients, so they have no valid standard errors. "
                "Read them from coef_, or refit with alpha=0."
            )
        asked = np.unique(self._asked())
        levels, planes = self.levels_[asked], self.planes_[asked]
        units = np.diag(np.append(1, 1 / self.x_scale_))
        units[0, 1:] = -self.x_shift_
        return Inference(
            Solver(self.data_, self.has_intercept_),
            levels,
            planes,
            self._estimates(planes).set_axis(pd.Index(levels, name="level")),
            units[1 - self.has_intercept_ :] * self.target_.scale,
            self.groups_,
            se or ("nid" if self.groups_ is None else "cluster"),
            n_draws,
            self._rng(),
        )

    def _check_restored(self) -> None:
        """Standard errors hand the training rows to the solver's kernels."""
        X, y, weights = self.data_ = Data(*self.data_)
        self.target_ = TargetUnits(*map(float, self.target_))
        n_rows, n_columns = len(y), len(self.coef_names_)
        check_array(self.planes_, "planes_", np.float64, len(self.levels_), 1 + n_columns)
        for name in ("x_scale_", "x_shift_"):
            check_array(getattr(self, name), name, np.float64, n_columns)
        require(X.shape == (n_rows, n_columns), "the training rows have the wrong shape")
        cells = X.data if isinstance(X, sparse.csr_array) else X
        for part, shape in ((cells, cells.shape), (y, [n_rows]), (weights, [n_rows])):
            check_array(part, "data_", np.float64, *shape)
            require(np.isfinite(part).all(), "the training rows are not finite")
        require(weights.min() > 0, "a weight is not positive")
        if self.groups_ is not None:
            groups = check_array(self.groups_, "groups_", np.integer, n_rows)
            check_indices(groups, "groups_", n_rows)

    def _warn_if_crowded(self, n_coefficients: int) -> None:
        # Each plane passes through as many rows as it has coefficients, which narrows intervals.
        if n_coefficients > max(self.n_rows_ / ROWS_PER_COEFFICIENT, 5):
            warnings.warn(
                f"{self.n_rows_} rows are too few for {n_coefficients} linear coefficients: "
                'intervals will be too narrow. Drop columns, or set alpha="cv".',
                SmallSampleWarning,
                stacklevel=6,
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")
