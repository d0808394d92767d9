"""The scores of predicted quantiles, wherever they were made."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from qmodels.data.rows import Rows
from qmodels.evaluation.scoring.coverage import Coverage
from qmodels.evaluation.scoring.forecast import Forecast
from qmodels.model.levels import TOLERANCE

WIDEST_CRPS_STEP = 0.05
_INTERVAL_SCORES = ("nominal_coverage", "coverage", "coverage_error", "width", "interval_score")
_MEDIAN_SCORES = ("rmse", "mae", "r2")


def evaluate(y: Any, predictions: Any, quantiles: Any, sample_weight: Any = None) -> pd.Series:
    """Score (rows, levels) `predictions` of `y`. A score that the levels cannot give is NaN.

    Returns
    -------
    pinball : the mean loss over rows and levels; `pinball_0.05` and so on are by level.
    skill : the share of the loss of y's own quantiles that is saved. Higher is better.
    crps : the continuous ranked probability score, if no step between levels exceeds 0.05.
    wis : the weighted interval score, if the levels are the median and central intervals.
    nominal_coverage : the central interval that the next four describe: 90%, or the nearest.
    coverage : the share of rows inside it or on a bound.
    coverage_error : how far coverage is from nominal, beyond what ties on a bound explain.
    width : its mean width.
    interval_score : its width plus 2 / (1 - nominal) x the distance of y outside it.
    rmse, mae, r2 : those of the median.

    Examples
    --------
    >>> float(evaluate([10], [[8, 10, 12]], [0.1, 0.5, 0.9])["interval_score"])
    4.0
    """
    forecast = Forecast.check(y, predictions, quantiles, sample_weight)
    own_loss = loss_of_own_quantiles(forecast.rows, forecast.levels)
    return score(forecast, float(own_loss.mean()))


def score(forecast: Forecast, baseline_loss: float) -> pd.Series:
    """The scores that `evaluate` lists, with skill measured against `baseline_loss`."""
    by_level = forecast.loss_by_level()
    loss = float(by_level.mean())
    is_symmetric = len(forecast.levels) == 2 * len(forecast.intervals()) + 1
    return pd.Series(
        {
            "pinball": loss,
            "skill": _share_saved(loss, baseline_loss),
            "crps": _crps(by_level, forecast.levels),
            # Bracher et al. (2021): with their weights, the sum of interval scores comes to this.
            "wis": 2 * loss if is_symmetric and forecast.median() is not None else np.nan,
            **_interval_scores(forecast),
            **_median_scores(forecast),
            **{f"pinball_{at:.7g}": of for at, of in zip(forecast.levels, by_level, strict=True)},
        }
    )


def loss_of_own_quantiles(rows: Rows, levels: np.ndarray) -> np.ndarray:
    """The least loss at rising `levels` that one prediction for all rows can have."""
    if (rows.weights == rows.weights[0]).all():
        y, weights = np.sort(rows.y), rows.weights
    else:
        order = np.argsort(rows.y)
        y, weights = rows.y[order], rows.weights[order]
    # Shifting first keeps a large offset out of the sums.
    y -= y[len(y) // 2]
    weight = np.cumsum(weights)
    at = np.searchsorted(weight, levels * weight[-1])
    # The weighted sum of y up to each quantile, and then in all, in one pass.
    pieces = (slice(*ends) for ends in pairwise([0, *at + 1, len(y)]))
    *below, total = np.cumsum([weights[piece] @ y[piece] for piece in pieces])
    gaps, gaps_below = total - y[at] * weight[-1], below - y[at] * weight[at]
    return (levels * gaps - gaps_below) / weight[-1]


def _crps(by_level: np.ndarray, levels: np.ndarray) -> float:
    """Twice the integral of the loss over levels, each standing for those nearest to it."""
    if np.diff(levels, prepend=0, append=1).max() > WIDEST_CRPS_STEP + TOLERANCE:
        return np.nan
    return float(2 * np.diff((levels[1:] + levels[:-1]) / 2, prepend=0, append=1) @ by_level)


def _interval_scores(forecast: Forecast) -> dict[str, float]:
    interval = forecast.headline_interval()
    if interval is None:
        return dict.fromkeys(_INTERVAL_SCORES, np.nan)
    y = forecast.rows.y
    # Each pass over a strided column would drag the whole table through the cache.
    lower, upper = map(np.ascontiguousarray, (interval.lower, interval.upper))
    interval = interval._replace(lower=lower, upper=upper)
    coverage = Coverage.measure(forecast, interval)
    width = forecast.mean(upper - lower)
    outside = forecast.mean(_excess(lower, y)) + forecast.mean(_excess(y, upper))
    interval_score = width + 2 / (1 - interval.nominal) * outside
    scores = (interval.nominal, coverage.inclusive, coverage.error, width, interval_score)
    return dict(zip(_INTERVAL_SCORES, scores, strict=True))


def _excess(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    excess = values - limits
    return np.maximum(excess, 0, out=excess)


def _median_scores(forecast: Forecast) -> dict[str, float]:
    median = forecast.median()
    if median is None:
        return dict.fromkeys(_MEDIAN_SCORES, np.nan)
    y = forecast.rows.y
    errors = y - median
    mae = forecast.mean(np.abs(errors, out=errors))
    squared_error = forecast.mean(np.square(errors, out=errors))
    # Shifting first makes the variance of a constant target exactly 0.
    shifted = y - y[0]
    shifted -= forecast.mean(shifted)
    variance = forecast.mean(np.square(shifted, out=shifted))
    scores = (squared_error**0.5, mae, _share_saved(squared_error, variance))
    return dict(zip(_MEDIAN_SCORES, scores, strict=True))


def _share_saved(loss: float, reference: float) -> float:
    return 1 - loss / reference if reference > 0 else np.nan
