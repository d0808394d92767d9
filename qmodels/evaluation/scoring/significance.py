"""What is more than noise, when rows of one group or of one period move together."""

from collections.abc import Mapping
from math import comb
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from qmodels.data.rows import Rows
from qmodels.errors import InputError
from qmodels.evaluation.scoring.forecast import Forecast

SIGNIFICANCE = 0.05
MIN_TIME_BLOCKS = 8
MIN_TESTED_FOLDS = 5
# Losses this close, as a share of their size, differ only by a solver's rounding.
ROUNDING = 1e-7
# Fewer blocks than this have too few subsets for a small p-value. Up to this many pairs of models,
# the ends of each interval rest on at least ten subsets.
MIN_FLIPPED_BLOCKS, MAX_FLIPPED_PAIRS = 16, 160
N_SUBSETS = 1 << 16


class Estimate(NamedTuple):
    """A mean, its standard error, and the degrees of freedom of that."""

    mean: float
    error: float
    freedom: float

    def p_value(self) -> float:
        """The two-sided p-value of a true mean of 0."""
        if self.mean == 0 or self.freedom == 0:
            return 1.0
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error)) if self.error else 0.0

    def margin(self, significance: float) -> float:
        """Half the width of the confidence interval."""
        return -stdtrit(self.freedom, significance / 2) * self.error if self.freedom else np.inf

    def interval(self, significance: float) -> tuple[float, float]:
        return self.mean - self.margin(significance), self.mean + self.margin(significance)


class SignFlips(NamedTuple):
    """The randomisation test that flips the signs of whole blocks (Canay, Romano and Shaikh, 2017).

    It assumes what the clustered t-test does, but a block that is far out on the side of the rest
    does not count against them. Flipping a subset raises the total only if that subset's mean is
    below 0, so the means of random subsets give both the p-value and the interval.
    """

    subset_means: np.ndarray

    @classmethod
    def draw(cls, values: np.ndarray, weights: np.ndarray, blocks: np.ndarray) -> Self:
        sums = np.array([np.bincount(blocks, weights * values), np.bincount(blocks, weights)])
        chosen = np.random.default_rng(0).integers(2, size=(sums.shape[1], N_SUBSETS), dtype=bool)
        totals, sizes = sums @ chosen
        return cls(np.sort(totals[sizes > 0] / sizes[sizes > 0]))

    def p_value(self) -> float:
        against = min((self.subset_means <= 0).sum(), (self.subset_means >= 0).sum())
        return float(2 * (against + 1) / (len(self.subset_means) + 1))

    def interval(self, significance: float) -> tuple[float, float]:
        rank = int(significance / 2 * (len(self.subset_means) + 1))
        return self.subset_means[rank - 1], self.subset_means[-rank]


def loss_differences(
    forecasts: Mapping[str, Forecast], folds: np.ndarray | None = None
) -> pd.DataFrame:
    """Each forecast's pinball loss less the leader's, on the same rows, best first.

    The 95% intervals `low` to `high` and the p-values are corrected for every pair of models
    (Bonferroni), since any of them could have led. `folds` numbers the fit behind each row.
    """
    first = _check_paired(forecasts)
    losses = {name: forecast.loss_by_row() for name, forecast in forecasts.items()}
    ranked = sorted(losses, key=lambda name: first.mean(losses[name]))
    best, n_pairs = losses[ranked[0]], max(comb(len(ranked), 2), 1)
    # Blocks of time already hold whatever sets one backtest's fit apart from the next.
    fits = folds if first.rows.time is None else None
    records = [(0.0, 0.0, 0.0, 1.0)]
    for name in ranked[1:]:
        gaps = losses[name] - best
        if first.mean(np.abs(gaps)) <= ROUNDING * first.mean(best):
            gaps = np.zeros_like(gaps)
        records.append(_difference(gaps, first.rows, fits, n_pairs))
    index = pd.Index(ranked, name="model")
    return pd.DataFrame(records, index, ["difference", "low", "high", "p_value"])


def estimate_mean(values: np.ndarray, rows: Rows) -> Estimate:
    """The weighted mean with a cluster-robust error. For independent rows, Student's.

    Clusters are groups or blocks of time. With both, the more cautious answer counts.
    """
    clusterings = find_clusters(rows) or [np.arange(len(values))]
    estimates = (_clustered(values, rows.weights, clusters) for clusters in clusterings)
    return max(estimates, key=lambda estimate: estimate.margin(SIGNIFICANCE))


def find_clusters(rows: Rows) -> list[np.ndarray]:
    """Each way of numbering the rows that may move together."""
    clusterings = [] if rows.groups is None else [rows.groups]
    if rows.time is not None:
        # Few, long blocks are nearly independent even where neighbouring rows are far from it.
        n_moments = rows.time.max() + 1
        n_blocks = min(n_moments, max(MIN_TIME_BLOCKS, round(n_moments ** (1 / 3))))
        clusterings.append(rows.time * n_blocks // n_moments)
    return clusterings


def holm(p_values: np.ndarray) -> np.ndarray:
    """Which tests stand, with a 5% chance of any false alarm among them all (Holm, 1979)."""
    order = np.argsort(p_values)
    passes = p_values[order] * np.arange(len(order), 0, -1) < SIGNIFICANCE
    return np.logical_and.accumulate(passes)[np.argsort(order)]


def _difference(
    gaps: np.ndarray, rows: Rows, folds: np.ndarray | None, n_pairs: int
) -> tuple[float, float, float, float]:
    """The mean gap, its interval and its p-value, by the most cautious of the tests that apply."""
    by_row = estimate_mean(gaps, rows)
    tests: list[tuple[Estimate | SignFlips, int]] = [(by_row, n_pairs)]
    if rows.time is not None and n_pairs <= MAX_FLIPPED_PAIRS:
        *by_group, blocks = find_clusters(rows)
        if np.count_nonzero(np.bincount(blocks, rows.weights)) >= MIN_FLIPPED_BLOCKS:
            tests = [(_clustered(gaps, rows.weights, groups), n_pairs) for groups in by_group]
            tests.append((SignFlips.draw(gaps, rows.weights, blocks), n_pairs))
    if folds is not None:
        by_fold = _clustered(gaps, rows.weights, folds)
        tests.append((_with_refitting(by_row, by_fold), n_pairs))
        # Folds that agree by chance hide the luck of fitting, which only their own t-test allows
        # for. With so few degrees of freedom, correcting it too would leave almost no power.
        if by_fold.freedom >= MIN_TESTED_FOLDS - 1:
            tests.append((by_fold, 1))
    lows, highs = zip(*(test.interval(SIGNIFICANCE / n) for test, n in tests), strict=True)
    p_value = max(test.p_value() * n_tests for test, n_tests in tests)
    return by_row.mean, min(lows), max(highs), min(p_value, 1.0)


def _clustered(values: np.ndarray, weights: np.ndarray, clusters: np.ndarray) -> Estimate:
    mean = float(np.average(values, weights=weights))
    totals = np.bincount(clusters, weights * (values - mean)) / weights.sum()
    freedom = int(np.count_nonzero(np.bincount(clusters, weights))) - 1
    variance = totals @ totals * (freedom + 1) / freedom if freedom else np.inf
    return Estimate(mean, float(variance**0.5), freedom)


def _with_refitting(by_row: Estimate, by_fold: Estimate) -> Estimate:
    """Add what folds differ by beyond the noise of their rows: the luck of each fit."""
    if by_fold.freedom == 0 or by_fold.error <= by_row.error:
        return by_row
    # Satterthwaite's degrees of freedom for a sum of two variances.
    share = (by_row.error / by_fold.error) ** 2
    freedom = 1 / (share**2 / by_row.freedom + (1 - share) ** 2 / by_fold.freedom)
    return by_fold._replace(freedom=min(freedom, by_row.freedom))


def _check_paired(forecasts: Mapping[str, Forecast]) -> Forecast:
    if not forecasts:
        raise InputError("There are no forecasts to compare. Pass at least one.")
    first = next(iter(forecasts.values()))
    for name, other in forecasts.items():
        same_levels = other.levels.shape == first.levels.shape and np.allclose(
            other.levels, first.levels
        )
        if not (same_levels and np.array_equal(other.rows.y, first.rows.y)):
            raise InputError(f"Forecast {name!r} has other rows or levels than the first one.")
    return first
