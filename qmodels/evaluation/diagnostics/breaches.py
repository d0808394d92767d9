"""One-sided backtests: how often, how long and how far the truth passes one quantile.

A breach is a row above its quantile or, for levels under 0.5, below it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc, rel_entr

from qmodels.errors import InputError
from qmodels.evaluation.scoring.forecast import Forecast
from qmodels.evaluation.scoring.significance import SIGNIFICANCE
from qmodels.model.levels import TOLERANCE, check_levels
from qmodels.model.parameters import check_number

# Below this, the chi-squared approximation fails and a pass would mean nothing.
MIN_EXPECTED_BREACHES = 5
BREACHES_PER_WINDOW = 20


class RatioTest(NamedTuple):
    """A likelihood ratio with one degree of freedom."""

    statistic: float
    p_value: float


def breach_side(level: float) -> str:
    return "below" if level < 0.5 else "above"


def kupiec(n_breaches: float, n_rows: int, rate: float) -> RatioTest:
    """Kupiec's (1995) test that breaches come at `rate`. A small p-value says that they do not.

    Returns the likelihood ratio `statistic` and its chi-squared `p_value`, which is rough when
    fewer than five breaches are expected. Too few breaches count as well as too many.

    Examples
    --------
    >>> round(kupiec(0, 250, 0.01).statistic, 3)
    5.025
    """
    check_levels(rate, "rate")
    if not 0 <= n_breaches <= n_rows:
        raise InputError(f"n_breaches={n_breaches!r} must be between 0 and n_rows={n_rows!r}.")
    observed = np.array([n_breaches, n_rows - n_breaches])
    return _ratio_test(observed, n_rows * np.array([rate, 1 - rate]))


def christoffersen(breached: Any) -> RatioTest:
    """Christoffersen's (1998) test that a breach is as likely just after another as otherwise.

    `breached` has True or False for each row, in order of time. Returns the likelihood ratio
    `statistic` and its chi-squared `p_value`; a small one says that breaches are not independent.

    Examples
    --------
    >>> round(christoffersen([False] * 8 + [True] * 4 + [False] * 8).statistic, 3)
    7.71
    """
    sequence = np.asarray(breached, dtype=bool)
    return _independence(sequence[:-1], sequence[1:])


def backtest_breaches(forecast: Forecast, levels: Sequence[float] | None = None) -> pd.DataFrame:
    """The tests, the longest run and the worst shortfall at each level; by default, all.

    Rows are taken in time order within each group or, with no times, as they come. Each counts
    once, unless its weight is 0. Runs and independence are NaN if rows of a series share a moment.
    """
    series, is_linked = _in_sequence(forecast)
    chosen = forecast.levels if levels is None else check_levels(levels, "levels")
    return pd.DataFrame([_backtest(series, level, is_linked) for level in chosen])


def rolling_breach_rate(
    forecast: Forecast, level: float, window: int | None = None
) -> pd.DataFrame:
    """The breach rate over the latest `window` moments; by default, enough to expect 20 breaches.

    Rows on the quantile count as breaches or not, whichever is nearer to the `nominal` rate.
    """
    rows, shortfalls, nominal = forecast.rows, _shortfalls(forecast, level), _rate(level)
    ranks = np.arange(len(rows.y)) if rows.time is None else rows.time
    firsts = np.unique(ranks, return_index=True)[1]
    if window is None:
        wanted = round(BREACHES_PER_WINDOW / nominal * len(firsts) / len(ranks))
        window = int(max(min(max(wanted, len(firsts) // 30), len(firsts) // 3), 1))
    check_number("window", window, 1, whole=True)
    if window > len(firsts):
        raise InputError(f"window={window} is longer than the {len(firsts)} moments. Shorten it.")
    total, strict, inclusive = (
        pd.Series(np.bincount(ranks, rows.weights * counted)).rolling(window).sum()
        for counted in (1, shortfalls > 0, shortfalls >= 0)
    )
    table = {
        "time": firsts if forecast.moments is None else forecast.moments[firsts],
        "rate": np.clip(nominal, strict / total, inclusive / total),
    }
    constants = {"nominal": nominal, "level": level, "window": window}
    return pd.DataFrame(table | constants).dropna().reset_index(drop=True)


def _backtest(series: Forecast, level: float, is_linked: np.ndarray | None) -> dict[str, Any]:
    shortfalls, rate = _shortfalls(series, level), _rate(level)
    breached, n_rows = shortfalls > 0, len(shortfalls)
    expected, n_breaches = rate * n_rows, int(breached.sum())
    # A floor of 0 under rain is never breached, and rightly so: ties make up the number.
    frequency = kupiec(np.clip(expected, n_breaches, (shortfalls >= 0).sum()), n_rows, rate)
    independence, longest_run = RatioTest(np.nan, np.nan), np.nan
    if is_linked is not None:
        independence = _independence(breached[:-1][is_linked], breached[1:][is_linked])
        runs = np.cumsum(np.r_[True, ~(is_linked & breached[:-1])])
        longest_run = int(np.bincount(runs, breached).max())
    return {
        "level": level,
        "side": breach_side(level),
        "rows": n_rows,
        "expected": expected,
        "breaches": n_breaches,
        "rate": n_breaches / n_rows,
        "kupiec": frequency.statistic,
        "kupiec_p": frequency.p_value,
        "christoffersen": independence.statistic,
        "christoffersen_p": independence.p_value,
        "longest_run": longest_run,
        "worst_shortfall": max(0.0, float(shortfalls.max())),
        "verdict": _verdict(n_breaches, n_rows, rate, frequency, independence),
    }


def _verdict(
    n_breaches: int, n_rows: int, rate: float, frequency: RatioTest, independence: RatioTest
) -> str:
    if rate * n_rows < MIN_EXPECTED_BREACHES - TOLERANCE:
        # Few rows cannot clear a model, but the exact tail can still convict one.
        is_excessive = n_breaches and bdtrc(n_breaches - 1, n_rows, rate) < SIGNIFICANCE / 2
        return "too many" if is_excessive else "too little data"
    faults = []
    if frequency.p_value < SIGNIFICANCE:
        faults.append("too many" if n_breaches > rate * n_rows else "too few")
    if independence.p_value < SIGNIFICANCE:
        faults.append("not independent")
    return ", ".join(faults) or "passed"


def _in_sequence(forecast: Forecast) -> tuple[Forecast, np.ndarray | None]:
    """The rows series by series, and whether each is followed by the next of its own series."""
    rows = forecast.rows
    time = np.arange(len(rows.y)) if rows.time is None else rows.time
    groups = np.zeros_like(time) if forecast.group_names is None else np.asarray(rows.groups)
    order = np.lexsort([time, groups])
    order = order[rows.weights[order] > 0]
    is_linked = np.diff(groups[order]) == 0
    is_ambiguous = (is_linked & (np.diff(time[order]) == 0)).any()
    return forecast.take(order), None if is_ambiguous else is_linked


def _shortfalls(forecast: Forecast, level: float) -> np.ndarray:
    excess = forecast.rows.y - forecast.at(level)
    return -excess if level < 0.5 else excess


def _rate(level: float) -> float:
    return round(min(level, 1 - level), 12)


def _independence(before: np.ndarray, after: np.ndarray) -> RatioTest:
    counts = np.bincount(2 * before + after, minlength=4).reshape(2, 2)
    return _ratio_test(counts, np.outer(counts.sum(1), counts.sum(0)) / max(len(before), 1))


def _ratio_test(observed: np.ndarray, expected: np.ndarray) -> RatioTest:
    statistic = max(2 * float(rel_entr(observed, expected).sum()), 0.0)
    return RatioTest(statistic, float(chdtrc(1, statistic)))
