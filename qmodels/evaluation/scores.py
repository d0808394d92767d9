"""The scores of predicted quantiles, wherever they were made."""

from typing import Any

import numpy as np
import pandas as pd

from qmodels.data.empirical import weighted_quantile
from qmodels.evaluation.coverage import Coverage
from qmodels.evaluation.forecast import Forecast

_INTERVAL_SCORES = ("nominal_coverage", "coverage", "coverage_error", "width", "interval_score")
_MEDIAN_SCORES = ("rmse", "mae", "r2")


def evaluate(y: Any, predictions: Any, quantiles: Any, sample_weight: Any = None) -> pd.Series:
    """Score (rows, levels) `predictions` of `y`. A score that the levels cannot give is NaN.

    Returns
    -------
    pinball : the mean loss over rows and levels; `pinball_0.05` and so on are by level.
    skill : the share of the loss of y's own quantiles that is saved. Higher is better.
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
    rows = forecast.rows
    own_quantiles = weighted_quantile(rows.y, forecast.levels, rows.weights)
    baseline = forecast._replace(predictions=own_quantiles[None, :])
    return score(forecast, float(loss_by_level(baseline).mean()))


def score(forecast: Forecast, baseline_loss: float) -> pd.Series:
    """The scores that `evaluate` lists, with skill measured against `baseline_loss`."""
    by_level = loss_by_level(forecast)
    loss = float(by_level.mean())
    return pd.Series(
        {
            "pinball": loss,
            "skill": _share_saved(loss, baseline_loss),
            **_interval_scores(forecast),
            **_median_scores(forecast),
            **{f"pinball_{at:.7g}": of for at, of in zip(forecast.levels, by_level, strict=True)},
        }
    )


def loss_by_level(forecast: Forecast) -> np.ndarray:
    weights = forecast.rows.weights
    return weights @ forecast.losses() / weights.sum()


def _interval_scores(forecast: Forecast) -> dict[str, float]:
    interval = forecast.headline_interval()
    if interval is None:
        return dict.fromkeys(_INTERVAL_SCORES, np.nan)
    y = forecast.rows.y
    coverage = Coverage.measure(forecast, interval)
    width = forecast.mean(interval.upper - interval.lower)
    outside = forecast.mean(np.maximum(interval.lower - y, 0) + np.maximum(y - interval.upper, 0))
    interval_score = width + 2 / (1 - interval.nominal) * outside
    scores = (interval.nominal, coverage.inclusive, coverage.error, width, interval_score)
    return dict(zip(_INTERVAL_SCORES, scores, strict=True))


def _median_scores(forecast: Forecast) -> dict[str, float]:
    median = forecast.median()
    if median is None:
        return dict.fromkeys(_MEDIAN_SCORES, np.nan)
    y = forecast.rows.y
    squared_error = forecast.mean((y - median) ** 2)
    # Shifting first makes the variance of a constant target exactly 0.
    shifted = y - y[0]
    variance = forecast.mean((shifted - forecast.mean(shifted)) ** 2)
    mae = forecast.mean(np.abs(y - median))
    scores = (squared_error**0.5, mae, _share_saved(squared_error, variance))
    return dict(zip(_MEDIAN_SCORES, scores, strict=True))


def _share_saved(loss: float, reference: float) -> float:
    return 1 - loss / reference if reference > 0 else np.nan
