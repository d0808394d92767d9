"""Tables that show where a forecast is right and where it is not.

Bins never depend on the observed target. `low` and `high` are 95% error bars that allow for groups
and time. `flagged` marks what is still significant after a correction for the table's many rows.
"""

from typing import Any

import numpy as np
import pandas as pd

from qmodels.errors import InputError
from qmodels.evaluation.diagnostics.bins import (
    Bins,
    bin_calendar,
    bin_feature,
    bin_groups,
    bin_moments,
    bin_numbers,
)
from qmodels.evaluation.diagnostics.shares import measure_shares
from qmodels.evaluation.scoring.coverage import Coverage
from qmodels.evaluation.scoring.forecast import Forecast, Interval
from qmodels.evaluation.scoring.significance import find_clusters, holm

BLOCKS_PER_PERIOD = 3
_COVERAGE_COLUMNS = ["nominal", "strict_coverage", "coverage", "tie_aware_coverage"]


def calibration_by_level(forecast: Forecast) -> pd.DataFrame:
    """The shares of rows `below` each quantile and `at_or_below` it.

    A level is calibrated if it lies between the two. `share` is the point of that range nearest
    to the level.
    """
    rows, records = forecast.rows, []
    one_bin, clusterings = np.zeros(len(rows.y), np.intp), find_clusters(rows)
    for level in forecast.levels:
        shares = measure_shares(_up_to(forecast, level), rows, one_bin, clusterings)
        records.append({column: values[0] for column, values in shares.items()})
    names = dict(zip(_COVERAGE_COLUMNS, ["level", "below", "at_or_below", "share"], strict=True))
    return flag(pd.DataFrame(records).drop(columns="rows").rename(columns=names))


def rank_histogram(forecast: Forecast) -> pd.DataFrame:
    """The share of rows between each level and the next. A calibrated `density` is 1 throughout.

    This is the expected histogram of the randomised probability integral transform. A row that
    equals some of its quantiles could be in any of their bins, and quantiles do not say how far a
    point mass reaches, so such rows are shared out as evenly as their ties allow.
    """
    y, weights = forecast.rows.y[:, None], forecast.rows.weights
    ordered = np.sort(forecast.predictions, axis=1)
    below, at_or_below = (weights @ side / weights.sum() for side in (y < ordered, y <= ordered))
    shares = np.diff(np.clip(forecast.levels, below, at_or_below), prepend=0, append=1)
    edges = np.r_[0, forecast.levels, 1]
    table = {"from_level": edges[:-1], "to_level": edges[1:], "share": shares}
    return pd.DataFrame(table | {"density": shares / np.diff(edges)})


def coverage_by_interval(forecast: Forecast) -> pd.DataFrame:
    """Nominal against actual coverage, and the mean width, of each central interval."""
    records = []
    for interval in forecast.intervals():
        coverage = Coverage.measure(forecast, interval)
        width = forecast.mean(interval.upper - interval.lower)
        records.append((*coverage, coverage.tie_aware, coverage.error, width))
    return pd.DataFrame(records, columns=[*_COVERAGE_COLUMNS, "coverage_error", "width"])


def coverage_by_prediction(
    forecast: Forecast, n_bins: int = 10, *, level: float | None = None
) -> pd.DataFrame:
    """Coverage in bins of a row's mean quantile, which still varies where the median is 0.

    Like its siblings it measures the headline interval, and is empty if the levels form none. With
    `level`, it measures the share of rows up to that quantile instead.
    """
    bins = bin_numbers("prediction", forecast.predictions.mean(axis=1), n_bins)
    return coverage_in_bins(forecast, bins, level)


def coverage_by_feature(
    forecast: Forecast, values: Any, n_bins: int = 10, *, level: float | None = None
) -> pd.DataFrame:
    """Coverage in bins of a feature with one value for each row: numbers, categories or dates."""
    if np.shape(values) != forecast.rows.y.shape:
        raise InputError(
            f"The feature has shape {np.shape(values)}, but there are {len(forecast.rows.y)} "
            "rows. Pass one value for each row."
        )
    column = pd.Series(values)
    name = "feature" if column.name is None else column.name
    return coverage_in_bins(forecast, bin_feature(name, column, n_bins), level)


def coverage_by_group(forecast: Forecast, *, level: float | None = None) -> pd.DataFrame:
    """Coverage within each group."""
    if forecast.group_names is None:
        raise InputError("Coverage by group needs the group of each row. Pass groups=.")
    clusterings = find_clusters(forecast.rows._replace(groups=None))
    return coverage_in_bins(forecast, bin_groups("group", forecast.group_names), level, clusterings)


def coverage_by_time(
    forecast: Forecast, period: str | None = None, *, level: float | None = None
) -> pd.DataFrame:
    """Coverage within each "hour", "day", "week", "month", "quarter" or "year".

    By default the period is the shortest that gives few bins. Numeric times are cut into runs.
    """
    periods = _periods(forecast, period)
    # The usual blocks are about as long as a period, which would leave nothing to compare in it.
    ranks = pd.Series(forecast.rows.time).groupby(periods.codes)
    start, end = ranks.transform("min"), ranks.transform("max") + 1
    blocks = ((forecast.rows.time - start) * BLOCKS_PER_PERIOD // (end - start)).to_numpy()
    clusterings = [*find_clusters(forecast.rows._replace(time=None)), blocks]
    return coverage_in_bins(forecast, periods, level, clusterings)


def loss_by_time(forecast: Forecast, period: str | None = None) -> pd.DataFrame:
    """The mean pinball loss within each of the periods of `coverage_by_time`."""
    periods, weights = _periods(forecast, period), forecast.rows.weights
    totals = pd.Series(np.bincount(periods.codes, weights))
    losses = np.bincount(periods.codes, weights * forecast.loss_by_row()) / totals
    table = pd.DataFrame({"bin": periods.labels, "place": periods.places, "pinball": losses})
    return table[totals > 0].reset_index(drop=True)


def coverage_in_bins(
    forecast: Forecast,
    bins: Bins,
    level: float | None = None,
    clusterings: list[np.ndarray] | None = None,
) -> pd.DataFrame:
    interval = forecast.headline_interval() if level is None else _up_to(forecast, level)
    if interval is None:
        return coverage_in_bins(forecast, bins, forecast.levels[0], []).iloc[:0]
    if clusterings is None:
        clusterings = find_clusters(forecast.rows)
    shares = measure_shares(interval, forecast.rows, bins.codes, clusterings)
    table = pd.DataFrame({"by": bins.name, "bin": bins.labels, "place": bins.places, **shares})
    return flag(table[table["rows"] > 0].reset_index(drop=True))


def flag(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(flagged=holm(table["p_value"].to_numpy()))


def _up_to(forecast: Forecast, level: float) -> Interval:
    return Interval(level, np.array(-np.inf), forecast.at(level).copy())


def _periods(forecast: Forecast, period: str | None) -> Bins:
    if forecast.moments is None:
        raise InputError("A table by time needs the time of each row. Pass time=.")
    if period is None:
        return bin_moments("time", forecast.moments)
    return bin_calendar("time", forecast.moments, period)
