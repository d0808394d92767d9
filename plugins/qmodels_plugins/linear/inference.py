"""Standard errors and tests for unpenalised planes.

To first order, a plane's error is H^-1 sum(w x (level - [y < plane])), with H = sum(w f x x') and
f the target's density at the plane. The methods differ in how they estimate f and the variance
of the sum. The bootstrap needs neither.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from qmodels import InputError, SmallSampleWarning, check_choice, check_number, track
from qmodels_plugins.linear import densities
from qmodels_plugins.linear.planes import collect_planes
from qmodels_plugins.linear.solver import Solver

METHODS = ("nid", "iid", "kernel", "bootstrap", "cluster")


class SlopeTest(NamedTuple):
    """A Wald test. A small p-value says that the slopes differ between levels."""

    statistic: float
    df_numerator: int
    df_denominator: int
    p_value: float


@dataclass
class Inference:
    """`units` turns a change in a plane into the changes in the `estimates` at its level."""

    solver: Solver
    levels: np.ndarray
    planes: np.ndarray
    estimates: pd.DataFrame
    units: np.ndarray
    groups: np.ndarray | None
    method: str
    n_draws: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        check_choice("se", self.method, METHODS)
        check_number("n_draws", self.n_draws, 2, whole=True)
        if self.method == "cluster" and self.groups is None:
            raise InputError('se="cluster" needs groups. Pass them to fit, as groups=.')
        if self.degrees_of_freedom < 1:
            raise InputError(
                "Standard errors need more rows than coefficients, and at least two groups if "
                "there are any. Add rows or drop columns."
            )
        self.axes = self.solver.coordinates.axes
        self.axes = self.axes.toarray() if sparse.issparse(self.axes) else self.axes
        #: From the solver's coefficients to the estimates. An aliased term has no error.
        self.loadings = self.units @ self.axes
        self.loadings[~self.loadings.any(axis=1)] = np.nan

    @property
    def degrees_of_freedom(self) -> int:
        if self.groups is not None and self.method in ("cluster", "bootstrap"):
            return int(self.groups.max())
        return len(self.solver.data.y) - self.solver.rank

    def summary(self, confidence: float) -> pd.DataFrame:
        if not 0 < confidence < 1:
            raise InputError(f"confidence={confidence!r} must be between 0 and 1, such as 0.95.")
        errors = np.sqrt([np.maximum((part**2).sum(axis=1), 0) for part in self._error_factors()])
        self._warn_if_undetermined(np.isnan(errors))
        estimates, errors = self.estimates.to_numpy().ravel(), errors.ravel()
        student = stats.t(self.degrees_of_freedom)
        margin = errors * student.ppf((1 + confidence) / 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values = 2 * student.sf(np.abs(estimates / errors))
        table = {"coef": estimates, "std_err": errors, "lower": estimates - margin}
        table |= {"upper": estimates + margin, "p_value": p_values}
        return pd.DataFrame(table, pd.MultiIndex.from_product(self.estimates.axes))

    def test_equal_slopes(self, first_slope: int) -> SlopeTest:
        """As R's `anova.rq` does: the Wald statistic over its degrees of freedom, against F."""
        factors = np.array(self._error_factors())[:, first_slope:]
        self._warn_if_undetermined(np.isnan(factors).any(axis=2), first_slope)
        is_tested = ~np.isnan(factors).any(axis=(0, 2))
        n_levels, n_slopes = len(self.levels), is_tested.sum()
        if n_levels < 2 or n_slopes == 0:
            raise InputError("The test needs two levels, and a slope that has a standard error.")
        # Each slope is measured in its own standard errors, so that units do not decide the rank.
        sizes = np.abs(factors[:, is_tested]).max(axis=(0, 2)) + np.finfo(float).tiny
        factors = factors[:, is_tested] / sizes[:, None]
        slopes = (self.estimates.to_numpy()[:, first_slope:][:, is_tested] / sizes).ravel()
        flat = factors.reshape(len(slopes), -1)
        covariance = flat @ flat.T * np.kron(self._correlations(), np.ones((n_slopes, n_slopes)))
        contrasts = np.kron(np.diff(np.eye(n_levels), axis=0), np.eye(n_slopes))
        differences = contrasts @ slopes
        variance = contrasts @ covariance @ contrasts.T
        if np.linalg.matrix_rank(variance, hermitian=True) < len(variance):
            raise InputError(
                f"There are too few groups, draws or distinct targets to test {len(variance)} "
                "differences at once. Fit fewer levels or columns, or raise n_draws."
            )
        statistic = float(differences @ np.linalg.solve(variance, differences)) / len(variance)
        left = n_levels * len(self.solver.data.y) - len(variance)
        if self.groups is not None and self.method in ("cluster", "bootstrap"):
            left = self.degrees_of_freedom
        p_value = float(stats.f.sf(statistic, len(variance), left))
        return SlopeTest(statistic, len(variance), left, p_value)

    def least_squares(self) -> np.ndarray:
        """The least-squares plane."""
        data = self.solver.data
        totals = data.totals(data.weights * data.y) @ self.axes
        return self.axes @ np.linalg.solve(self._products(data.weights), totals)

    def _error_factors(self) -> list[np.ndarray]:
        """F for each level, such that levels j and k have covariance F_j F_k' x correlation."""
        if self.method == "bootstrap":
            return self._bootstrap_factors()
        data = self.solver.data
        values, vectors = np.linalg.eigh(self._products(data.weights**2))
        root = vectors * np.sqrt(np.maximum(values, 0))
        factors = []
        pairs = list(zip(self.levels, self.planes, strict=True))
        for level, plane in track(pairs, "Standard errors"):
            residuals = data.y - data.fitted(plane)
            if self.method == "cluster":
                scores = self._group_scores(residuals, level)
            else:
                scores = np.sqrt(level * (1 - level)) * root
            factors.append(self._sensitivity(self._densities(residuals, level)) @ scores)
        return factors

    def _correlations(self) -> np.ndarray:
        """Between the events y < plane at two levels. Scores and draws hold theirs already."""
        if self.method in ("cluster", "bootstrap"):
            return np.ones((len(self.levels),) * 2)
        odds = np.sqrt(self.levels / (1 - self.levels))
        return np.minimum.outer(odds, odds) / np.maximum.outer(odds, odds)

    def _densities(self, residuals: np.ndarray, level: float) -> np.ndarray:
        if self.method == "iid":
            return densities.common_density(self.solver.data, residuals, level, self.solver.rank)
        if self.method == "nid":
            return densities.local_densities(self.solver, level)
        return densities.kernel_densities(self.solver.data, residuals, level)

    def _sensitivity(self, row_densities: np.ndarray) -> np.ndarray:
        """loadings H^-1, and NaN for a term that only rows of no density determine."""
        values, vectors = np.linalg.eigh(self._products(self.solver.data.weights * row_densities))
        is_known = values > 1e-11 * values.max(initial=0)
        parts = self.loadings @ vectors
        sensitivity = parts[:, is_known] / values[is_known] @ vectors[:, is_known].T
        unknown = np.linalg.norm(parts[:, ~is_known], axis=1)
        sensitivity[~(unknown <= 1e-6 * np.linalg.norm(parts, axis=1))] = np.nan
        return sensitivity

    def _group_scores(self, residuals: np.ndarray, level: float) -> np.ndarray:
        """Each group's pull on the plane (Parente and Santos Silva, 2016)."""
        assert self.groups is not None
        X, _, weights = self.solver.data
        pulls = weights * (level - (residuals < densities.TIE))
        members = sparse.csr_array((pulls, (self.groups, np.arange(len(pulls)))))
        scores = members @ X @ self.axes[1:] + np.outer(members.sum(axis=1), self.axes[0])
        return scores.T * np.sqrt(len(scores) / (len(scores) - 1))

    def _bootstrap_factors(self) -> list[np.ndarray]:
        """Rows or groups get exponential weights, so that no draw loses a rare category."""
        units = np.arange(len(self.solver.data.y)) if self.groups is None else self.groups
        guesses = [self.solver.solve(level).coefficients for level in self.levels]
        fits = []
        for _ in track(range(self.n_draws), "Bootstrap"):
            solver = self.solver.reweighted(self.rng.exponential(size=units.max() + 1)[units])
            solutions = map(solver.solve, self.levels, guesses, strict=True)
            fits += [solver.fit(solved) for solved in solutions]
        draws = collect_planes(fits, np.tile(self.levels, self.n_draws)) @ self.units.T
        draws = draws.reshape(self.n_draws, len(self.levels), -1)
        draws[:, :, np.isnan(self.loadings).any(axis=1)] = np.nan
        return list((draws - draws.mean(axis=0)).transpose(1, 2, 0) / np.sqrt(self.n_draws - 1))

    def _products(self, factors: np.ndarray) -> np.ndarray:
        return self.axes.T @ self.solver.data.products(factors) @ self.axes

    def _warn_if_undetermined(self, is_unknown: np.ndarray, first_term: int = 0) -> None:
        is_unknown = is_unknown & ~np.isnan(self.loadings[first_term:]).any(axis=1)
        if is_unknown.any():
            terms = list(self.estimates.columns[first_term:][is_unknown.any(axis=0)])
            warnings.warn(
                f"se={self.method!r} finds no standard error for {terms[:10]} at the levels "
                f"{self.levels[is_unknown.any(axis=1)]}: too few rows or too many ties lie near "
                'the plane. Try se="bootstrap".',
                SmallSampleWarning,
                stacklevel=4,
            )
