"""Calibration that follows a time series, by tracking each quantile as outcomes arrive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy  # It loads scipy.optimize on first use, which `qmodels predict` need not wait for.
from sklearn.utils.validation import check_is_fitted

from qmodels.combine.calibrated import CalibratedModel, all_held_out
from qmodels.combine.holdout import split_once
from qmodels.combine.inner import predict_inner
from qmodels.data.empirical import typical_deviation
from qmodels.data.rows import Rows
from qmodels.data.schema import Table
from qmodels.errors import InputError
from qmodels.model.correction import error_quantiles
from qmodels.model.levels import find_levels, format_levels
from qmodels.model.parameters import check_number


@dataclass(eq=False, repr=False, kw_only=True)
class OnlineConformal(CalibratedModel):
    """Adds an offset to each of a model's quantiles, and moves it with every outcome.

    An outcome above a quantile raises its offset by step x level, and one below lowers it by
    step x (1 - level). While the model's errors stay bounded so do the offsets, so the long-run
    share of outcomes below each quantile tends to its level, however the series drifts.

    Parameters
    ----------
    model, prefit, quantiles, bounds, random_state : as in `Conformal`.
    calibration_size : the latest share of the rows, which sets the first offsets. Without `time`,
        rows are taken to be in order.
    learning_rate : a level's step is this x the typical error / sqrt(level x (1 - level)). Larger
        follows drift sooner, and is noisier. Keep it below 1 / the number of forecasts that await
        their outcomes, or the offsets swing. One update of n rows uses at most 1 / n.

    Attributes
    ----------
    offsets_ : what is added at each of `levels_`, in the units of y.
    """

    learning_rate: float = 0.01

    def predict_quantiles(self, X: Any, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """The (rows, levels) quantiles, given the outcomes so far."""
        return super().predict_quantiles(X, self._levels(quantiles).tolist())

    def update(
        self, X: Any, y: Any, issued: Any = None, quantiles: Sequence[float] | None = None
    ) -> Self:
        """Learn from the outcomes `y` of the rows X, whose forecasts were `issued`.

        `issued` is what `predict_quantiles(X, quantiles)` returned at the time, and X may then be
        None. Pass it for late outcomes: otherwise they are judged by today's quantiles.
        """
        check_is_fitted(self)
        levels = self._levels(quantiles)
        columns = find_levels(levels, self.levels_)
        if (columns < 0).any():
            raise InputError(
                f"The levels {format_levels(levels[columns < 0])} are not tracked. "
                f"Choose from {format_levels(self.levels_)}, or refit with them."
            )
        if issued is None:
            issued = self.predict_quantiles(X, levels.tolist())
        issued = _check_issued(issued, levels)
        y = Rows.check(len(issued), [y] if np.ndim(y) == 0 else y).y[:, None]
        # A tie is no evidence either way. Counted as below, zeros would sink an offset for ever.
        pull = levels * (y > issued).sum(axis=0) - (1 - levels) * (y < issued).sum(axis=0)
        # A large batch all pulls one way, and at the full rate would overshoot many times over.
        rate = min(self.learning_rate, 1 / len(y))
        self.offsets_: np.ndarray = np.array(self.offsets_)  # joblib may have mapped it read-only.
        self.offsets_[columns] += rate * self.scales_[columns] * pull
        if self._bounds() is None and y.min() < self.support_.low:
            self.support_ = replace(self.support_, low=-np.inf)  # The floor of 0 was a guess.
        return self

    def _fit(self, table: Table, rows: Rows) -> None:
        check_number("learning_rate", self.learning_rate, 0)
        if rows.time is None:
            rows = rows._replace(time=np.arange(len(rows.y)))
        if self.prefit:
            fold = all_held_out(rows)
        else:
            fold = split_once(rows, self.calibration_size, 0, np.random.default_rng(self.seed_))
        held_out, levels = rows.take(fold.test), self.levels_
        quantiles = self._fit_members(table, rows, [fold])[:, self._columns(levels)]
        errors = held_out.y[:, None] - quantiles
        self.offsets_ = error_quantiles(errors, levels, held_out.weights)
        # A model that made no error yet still needs a step in the units of y.
        typical = errors[:, np.searchsorted(levels, 0.5)]
        typical = typical if typical.any() else held_out.y - np.median(held_out.y)
        # Outcomes are sparse in the tails, so a quantile there has further to go for each breach.
        deviation = typical_deviation(typical, held_out.weights)
        self.scales_: np.ndarray = deviation / np.sqrt(levels * (1 - levels))

    def _predict(self, table: Table, levels: np.ndarray) -> np.ndarray:
        raw = predict_inner(self.models_[0], table, self.model_levels_)
        quantiles = raw[:, self._columns(levels)] + self.offsets_
        # Sorting would hand one level's breaches to another's offset, which can then run away.
        for row in np.flatnonzero((np.diff(quantiles, axis=1) < 0).any(axis=1)):
            nearest = scipy.optimize.isotonic_regression(quantiles[row], weights=1 / self.scales_)
            quantiles[row] = nearest.x
        return quantiles


def _check_issued(issued: Any, levels: np.ndarray) -> np.ndarray:
    issued = np.array(issued, dtype=np.float64, ndmin=2)
    if issued.shape[1:] != levels.shape or not np.isfinite(issued).all():
        raise InputError(
            f"issued must have a finite value for each of the levels {format_levels(levels)}, and "
            f"has shape {issued.shape}. For a 90% interval, add quantiles=[0.05, 0.95]."
        )
    return issued
