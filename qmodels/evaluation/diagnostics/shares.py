"""Whether the share of rows in an interval is what it should be, bin by bin."""

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtri, stdtrit

from qmodels.data.rows import Rows
from qmodels.evaluation.scoring.forecast import Interval
from qmodels.evaluation.scoring.significance import SIGNIFICANCE

_Z_95 = float(ndtri(1 - SIGNIFICANCE / 2))
# How far into the tails a test reaches once it is corrected for many bins.
_CORRECTED_TAIL = 0.001


def measure_shares(
    interval: Interval, rows: Rows, bins: np.ndarray, clusterings: list[np.ndarray]
) -> dict[str, np.ndarray]:
    """Each bin's coverage, with 95% error bars and an exact two-sided p-value.

    Rows on a bound count as inside or outside, whichever is nearer to nominal. A bin with no
    weight has NaN throughout.
    """
    weights, nominal = rows.weights, interval.nominal
    inside, touching = interval.covers_strictly(rows.y), interval.covers(rows.y)
    totals = np.bincount(bins, weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        strict, inclusive = (np.bincount(bins, weights * of) / totals for of in (inside, touching))
        n_rows = totals**2 / np.bincount(bins, weights**2)
        for clusters in clusterings:
            n_clustered = _effective_rows(0.5 * inside + 0.5 * touching, weights, bins, clusters)
            n_rows = np.minimum(n_rows, n_clustered)
    share = np.clip(nominal, strict, inclusive)
    low, high = _wilson_interval(share, n_rows)
    too_few = _at_least((1 - inclusive) * n_rows, n_rows, 1 - nominal)
    too_many = _at_least(strict * n_rows, n_rows, nominal)
    return {
        "rows": np.bincount(bins, weights > 0).astype(int),
        "nominal": np.full(len(totals), nominal),
        "strict_coverage": strict,
        "coverage": inclusive,
        "tie_aware_coverage": share,
        "low": low,
        "high": high,
        "p_value": np.minimum(2 * np.minimum(too_few, too_many), 1),
    }


def _effective_rows(
    values: np.ndarray, weights: np.ndarray, bins: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """How many independent, equally weighted rows would measure each bin's mean as precisely.

    One correlation between rows of a cell, which is a cluster's part of a bin, is estimated from
    all bins together: a single bin has too few cells to tell.
    """
    n_clusters = clusters.max() + 1
    cells, pairs = pd.factorize(bins * n_clusters + clusters)
    owners, totals = pairs // n_clusters, np.bincount(bins, weights)
    residuals = values - np.nan_to_num(np.bincount(bins, weights * values) / totals)[bins]
    variances = np.bincount(bins, weights * residuals**2) / totals
    sizes, alone = np.bincount(cells, weights), np.bincount(cells, weights**2)
    shared = sizes**2 - alone
    # Taking out a bin's mean takes a cell's own share of the bin out of its variance.
    scales = np.nan_to_num(variances[owners] * (1 - sizes / totals[owners]))
    excess = (np.bincount(cells, weights * residuals) ** 2).sum() - scales @ alone
    correlation = np.clip(excess / (scales @ shared), 0, 1) if scales @ shared > 0 else 0.0
    # Korn and Graubard (1998): an estimate from few cells counts for less.
    freedom = np.count_nonzero(sizes) - np.count_nonzero(totals)
    doubt = (ndtri(_CORRECTED_TAIL) / stdtrit(freedom, _CORRECTED_TAIL)) ** 2 if freedom else 1.0
    return totals**2 / np.bincount(owners, alone + correlation * shared / doubt)


def _at_least(count: np.ndarray, n_rows: np.ndarray, chance: float) -> np.ndarray:
    """The binomial upper tail, also for fractions of rows."""
    tail = betainc(np.maximum(count, 1e-12), np.maximum(n_rows - count, 0) + 1, chance)
    return np.where(count > 0, tail, 1.0)


def _wilson_interval(share: np.ndarray, n_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% score interval of a proportion (Wilson, 1927)."""
    pull = _Z_95**2 / n_rows
    middle = (share + pull / 2) / (1 + pull)
    reach = (pull * np.maximum(share * (1 - share), 0) + pull**2 / 4) ** 0.5 / (1 + pull)
    return np.maximum(middle - reach, 0), np.minimum(middle + reach, 1)
