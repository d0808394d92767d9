"""Predicted quantiles beside the truth: what every score and diagnostic starts from."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from qmodels.data.rows import Rows
from qmodels.errors import InputError
from qmodels.model.levels import (
    TOLERANCE,
    central_intervals,
    check_levels,
    find_levels,
    format_levels,
)
from qmodels.model.loss import pinball

HEADLINE_COVERAGE = 0.9


class Interval(NamedTuple):
    """A central interval for each row, meant to hold the share `nominal` of them."""

    nominal: float
    lower: np.ndarray
    upper: np.ndarray

    def covers(self, y: np.ndarray) -> np.ndarray:
        return (self.lower <= y) & (y <= self.upper)

    def covers_strictly(self, y: np.ndarray) -> np.ndarray:
        return (self.lower < y) & (y < self.upper)


class Forecast(NamedTuple):
    """Finite (rows, levels) `predictions` at rising `levels`, and the rows that they are for."""

    rows: Rows
    predictions: np.ndarray
    levels: np.ndarray

    @classmethod
    def check(cls, y: Any, predictions: Any, quantiles: Any, sample_weight: Any = None) -> Self:
        levels = check_distinct_levels(quantiles)
        rows = Rows.check(len(np.atleast_1d(y)), y, sample_weight)
        values = check_predictions(predictions, len(rows.y), levels)
        if (np.diff(levels) < 0).any():
            values, levels = values[:, np.argsort(levels)], np.sort(levels)
        return cls(rows, values, levels)

    def take(self, rows: np.ndarray) -> "Forecast":
        return Forecast(self.rows.take(rows), self.predictions[rows], self.levels)

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of one value for each row."""
        return float(np.average(values, weights=self.rows.weights))

    def losses(self) -> np.ndarray:
        return pinball(self.rows.y, self.predictions, self.levels)

    def median(self) -> np.ndarray | None:
        position = find_levels(0.5, self.levels)
        return None if position < 0 else self.predictions[:, position]

    def intervals(self) -> list[Interval]:
        """Each central interval that the levels form, narrowest first."""
        return [
            Interval(nominal, self.predictions[:, lower], self.predictions[:, upper])
            for nominal, (lower, upper) in central_intervals(self.levels).items()
        ]

    def headline_interval(self) -> Interval | None:
        """The central 90% interval, or the nearest to it; of two as near, the wider."""
        return min(
            reversed(self.intervals()),
            key=lambda interval: round(abs(interval.nominal - HEADLINE_COVERAGE), 6),
            default=None,
        )


def check_distinct_levels(quantiles: Any) -> np.ndarray:
    """The levels in the order given. A repeated one would count twice in the mean loss."""
    levels = check_levels(quantiles).round(15)
    rising = np.sort(levels)
    for repeated in rising[1:][np.diff(rising) <= TOLERANCE]:
        raise InputError(f"quantiles has {repeated:g} twice. Give each level once.")
    return levels


def check_predictions(predictions: Any, n_rows: int, levels: np.ndarray) -> np.ndarray:
    """`predictions` as a finite array with a row for each row and a column for each level."""
    if isinstance(predictions, pd.DataFrame) and predictions.columns.dtype.kind == "f":
        predictions = _columns_at(predictions, levels)
    try:
        values = np.asarray(predictions, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The predictions must be a table of numbers: {error}") from None
    if values.ndim == 1 and len(levels) == 1:
        values = values[:, None]
    if values.shape != (n_rows, len(levels)):
        raise InputError(
            f"The predictions have shape {values.shape}, not {(n_rows, len(levels))}. "
            "They need a row for each row of y and a column for each level."
        )
    if not np.isfinite(values).all():
        n_faulty = (~np.isfinite(values)).any(axis=1).sum()
        raise InputError(
            f"The predictions are NaN or infinite in {n_faulty} of {n_rows} rows. "
            "Only finite ones can be scored."
        )
    return values


def _columns_at(predictions: pd.DataFrame, levels: np.ndarray) -> pd.DataFrame:
    """Columns that are labelled with their levels are matched by label, not by position."""
    positions = find_levels(levels, predictions.columns.to_numpy())
    if (positions < 0).any():
        raise InputError(
            f"The predictions have no column for {format_levels(levels[positions < 0])}. "
            f"Their levels are {format_levels(predictions.columns)}."
        )
    return predictions.iloc[:, positions]
