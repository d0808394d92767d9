"""Which features a fitted model uses for its median, and which for its width."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from qmodels.data.schema import Table, as_table
from qmodels.evaluation.diagnostics.bins import column_title
from qmodels.evaluation.scoring.forecast import Forecast
from qmodels.model.levels import interval_levels
from qmodels.model.parameters import check_number
from qmodels.model.wrappers import predict_quantiles
from qmodels.progress import track


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    coverage: float = 0.9,
    n_repeats: int = 5,
    sample_weight: Any = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """What shuffling each column of held-out rows does to a fitted model's predictions.

    Returns
    -------
    median : the rise in the median's absolute error, as a share of that error.
    width : the mean absolute change in the central interval's width, as a share of that width.
    median_error, width_error : their standard errors over the shuffles.
    """
    low, high = interval_levels(coverage).round(12).tolist()
    levels = [low, 0.5, high]

    def forecast(table: Table) -> Forecast:
        return Forecast.check(y, predict_quantiles(model, table, levels), levels, sample_weight)

    return shuffle_columns(forecast, as_table(X), n_repeats, random_state)


def shuffle_columns(
    forecast: Callable[[Table], Forecast], table: Table, n_repeats: int, random_state: int | None
) -> pd.DataFrame:
    """`permutation_importance` for any function from a table to its `Forecast`."""
    check_number("n_repeats", n_repeats, 2, whole=True)
    rng, intact = np.random.default_rng(random_state), forecast(table)
    orders = [rng.permutation(len(table)) for _ in range(n_repeats)]
    effects = np.array(
        [
            [_effects(intact, forecast(_shuffled(table, position, order))) for order in orders]
            for position in track(range(table.shape[1]), "Shuffling")
        ]
    )
    means, errors = effects.mean(axis=1), effects.std(axis=1, ddof=1) / n_repeats**0.5
    names = pd.Index([column_title(name) for name in pd.DataFrame(table)], name="feature")
    columns = ["median", "width", "median_error", "width_error"]
    importance = pd.DataFrame(np.hstack([means, errors]), names, columns)
    return importance.sort_values("median", ascending=False, kind="stable")


def _shuffled(table: Table, position: int, order: np.ndarray) -> Table:
    shuffled = table.copy()
    if isinstance(shuffled, pd.DataFrame):
        shuffled.isetitem(position, shuffled.iloc[order, position].set_axis(shuffled.index))
    else:
        shuffled[:, position] = shuffled[order, position]
    return shuffled


def _effects(intact: Forecast, shuffled: Forecast) -> tuple[float, float]:
    """NaN where the levels have no median, or form no interval."""
    (error, width), (new_error, new_width) = (
        _errors_and_widths(intact),
        _errors_and_widths(shuffled),
    )
    return (
        intact.mean(new_error - error) / (intact.mean(error) or 1),
        intact.mean(np.abs(new_width - width)) / (intact.mean(width) or 1),
    )


def _errors_and_widths(forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    median, interval, y = forecast.median(), forecast.headline_interval(), forecast.rows.y
    return (
        y * np.nan if median is None else np.abs(y - median),
        y * np.nan if interval is None else interval.upper - interval.lower,
    )
