"""Tables that show where a forecast's intervals are right and where they are not."""

import numpy as np
import pandas as pd

from qmodels.data.empirical import weighted_quantile
from qmodels.evaluation.coverage import Coverage
from qmodels.evaluation.forecast import Forecast
from qmodels.evaluation.significance import standard_error

MIN_ROWS_PER_BIN = 30
_Z_95 = 1.959964
_COVERAGE_COLUMNS = ["nominal", "strict_coverage", "coverage", "tie_aware_coverage"]


def coverage_by_interval(forecast: Forecast) -> pd.DataFrame:
    """Nominal against actual coverage, and the mean width, of each central interval."""
    records = []
    for interval in forecast.intervals():
        coverage = Coverage.measure(forecast, interval)
        width = forecast.mean(interval.upper - interval.lower)
        records.append((*coverage, coverage.tie_aware, coverage.error, width))
    return pd.DataFrame(records, columns=[*_COVERAGE_COLUMNS, "coverage_error", "width"])


def coverage_by_prediction(forecast: Forecast, n_bins: int = 10) -> pd.DataFrame:
    """The headline interval's coverage in bins of the prediction, with 95% error bars.

    A row's prediction is the mean of its quantiles, which still varies where the median is 0
    throughout. The table is empty if the levels form no interval.
    """
    predicted = forecast.predictions.mean(axis=1)
    bins = equal_bins(predicted, min(n_bins, len(predicted) // MIN_ROWS_PER_BIN))
    records = []
    for number in range(bins.max() + 1):
        members = np.flatnonzero(bins == number)
        part = forecast.take(members)
        interval = part.headline_interval()
        if interval is None or not part.rows.weights.any():
            continue
        coverage = Coverage.measure(part, interval)
        n_effective = _effective_rows(part, interval.covers(part.rows.y))
        bars = _wilson_interval(coverage.tie_aware, n_effective)
        records.append(
            (part.mean(predicted[members]), len(members), *coverage, coverage.tie_aware, *bars)
        )
    return pd.DataFrame(records, columns=["prediction", "rows", *_COVERAGE_COLUMNS, "low", "high"])


def equal_bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Number up to `n_bins` rising bins of about equal size, never parting equal values."""
    edges = weighted_quantile(values, np.arange(1, n_bins) / n_bins)
    # A value on an edge goes to the bin below it, but ties at the very top get a bin of their own.
    bins = np.searchsorted(edges, values)
    bins[(values == values.max()) & (values.max() in edges)] = n_bins
    return np.unique(bins, return_inverse=True)[1]


def _effective_rows(forecast: Forecast, covered: np.ndarray) -> float:
    """How many independent, equally weighted rows would measure the share as precisely."""
    rows = forecast.rows
    n_effective = float(rows.weights.sum() ** 2 / (rows.weights @ rows.weights))
    share = forecast.mean(covered)
    if (rows.groups is None and rows.time is None) or covered.all() or not covered.any():
        return n_effective
    error, _ = standard_error(covered, rows)
    return min(n_effective, max(1.0, share * (1 - share) / error**2)) if error else n_effective


def _wilson_interval(share: float, n_rows: float) -> tuple[float, float]:
    """The 95% score interval of a proportion (Wilson, 1927)."""
    pull = _Z_95**2 / n_rows
    middle = (share + pull / 2) / (1 + pull)
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return max(middle - reach, 0.0), min(middle + reach, 1.0)
