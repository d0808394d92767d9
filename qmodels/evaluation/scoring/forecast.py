"""Predicted quantiles beside the truth: what every score and diagnostic starts from."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from qmodels.data.rows import Rows, read_moments
from qmodels.errors import InputError
from qmodels.model.levels import (
    central_intervals,
    check_distinct_levels,
    check_levels,
    find_levels,
    format_levels,
)
from qmodels.model.loss import pinball

HEADLINE_COVERAGE = 0.9
_CACHED_CELLS = 1 << 16


class Interval(NamedTuple):
    """An interval for each row, meant to hold the share `nominal` of them."""

    nominal: float
    lower: np.ndarray
    upper: np.ndarray

    def covers(self, y: np.ndarray) -> np.ndarray:
        return (self.lower <= y) & (y <= self.upper)

    def covers_strictly(self, y: np.ndarray) -> np.ndarray:
        return (self.lower < y) & (y < self.upper)


class Forecast(NamedTuple):
    """Finite (rows, levels) `predictions` at rising `levels`, and the rows that they are for.

    `rows` has groups and times as codes; `group_names` and `moments` have them as people read them.
    """

    rows: Rows
    predictions: np.ndarray
    levels: np.ndarray
    group_names: np.ndarray | None = None
    moments: np.ndarray | None = None

    @classmethod
    def check(
        cls,
        y: Any,
        predictions: Any,
        quantiles: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """The forecast of `y` by `predictions` made anywhere, with a column for each level."""
        levels = check_distinct_levels(quantiles)
        rows = Rows.check(len(np.atleast_1d(y)), y, sample_weight, groups, time)
        values = check_predictions(predictions, len(rows.y), levels)
        if (np.diff(levels) < 0).any():
            values, levels = values[:, np.argsort(levels)], np.sort(levels)
        return cls(
            rows,
            values,
            levels,
            None if groups is None else np.asarray(groups).ravel(),
            None if time is None else read_moments(time),
        )

    def take(self, rows: np.ndarray) -> Forecast:
        """The forecast of some rows, picked by their positions or by True or False for each."""
        names, moments = (None if of is None else of[rows] for of in self[3:])
        return Forecast(self.rows.take(rows), self.predictions[rows], self.levels, names, moments)

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of one value for each row."""
        return float(self.rows.weights @ values / self.rows.weights.sum())

    def loss_by_row(self) -> np.ndarray:
        """Each row's pinball loss, averaged over the levels."""
        return np.concatenate(
            [
                pinball(self.rows.y[block], self.predictions[block], self.levels).mean(axis=1)
                for block in self._blocks()
            ]
        )

    def loss_by_level(self) -> np.ndarray:
        """Each level's weighted mean pinball loss."""
        # The loss is (level - 1/2) x gap + |gap| / 2, which two matrix products sum.
        y, weights = self.rows.y, self.rows.weights
        signed, absolute = np.zeros((2, len(self.levels)))
        for block in self._blocks():
            gaps = y[block, None] - self.predictions[block]
            signed += weights[block] @ gaps
            absolute += weights[block] @ np.abs(gaps, out=gaps)
        return ((self.levels - 0.5) * signed + absolute / 2) / weights.sum()

    def crossing_share(self) -> float:
        """The share of rows in which a higher level has a lower quantile."""
        return self.mean(np.diff(self.predictions).min(axis=1, initial=0) < 0)

    def _blocks(self) -> list[slice]:
        """Runs of rows that stay in the processor's cache."""
        step = max(_CACHED_CELLS // len(self.levels), 1)
        return [slice(start, start + step) for start in range(0, len(self.rows.y), step)]

    def at(self, level: float) -> np.ndarray:
        """The predictions at one of the levels."""
        (position,) = find_levels(check_levels([level], "level"), self.levels)
        if position < 0:
            raise InputError(
                f"There are no predictions at level {level}. "
                f"Choose from {format_levels(self.levels)}."
            )
        return self.predictions[:, position]

    def median(self) -> np.ndarray | None:
        """The predictions at level 0.5, or None if it is not among the levels."""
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
