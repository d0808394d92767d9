"""What comes with each row of features: its target, weight, group and time."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from qmodels.data.columns import as_dates, as_numbers, from_any_library, holds_dates
from qmodels.errors import InputError

# The share of the weight that one of the usual five folds holds out.
FOLD_SHARE = 0.2


class Rows(NamedTuple):
    """Checked arrays of one length. Groups are codes from 0; times are ranks from 0."""

    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None = None
    time: np.ndarray | None = None

    @classmethod
    def check(
        cls, n_rows: int, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """From the arguments of `fit`. Weights are scaled so that the largest is 1."""
        if n_rows == 0:
            raise InputError("There are no rows. Pass at least one.")
        if y is None:
            raise InputError("A model requires y to be passed, but the target y is None.")
        name = getattr(y, "name", None)
        target = _numbers(y, n_rows, "The target y" if name is None else f"The target {name!r}")
        return cls(
            target,
            np.ones(n_rows) if sample_weight is None else _weights(sample_weight, n_rows),
            None if groups is None else pd.factorize(_complete(groups, n_rows, "groups"))[0],
            None if time is None else _time_ranks(_complete(time, n_rows, "time")),
        )

    def take(self, rows: np.ndarray) -> Rows:
        """The rows at these positions, with their groups and times numbered from 0 again."""
        groups, time = (
            None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
            for codes in (self.groups, self.time)
        )
        return Rows(self.y[rows], self.weights[rows], groups, time)

    def outweighs_a_fold(self) -> np.ndarray:
        """Whether each row stands for so many copies that every fold would train on some of them.

        With groups or times none does, since its copies would be held out together.
        """
        is_heavy = self.weights - np.median(self.weights) > FOLD_SHARE * self.weights.sum()
        return is_heavy & (self.groups is None and self.time is None)


def _complete(values: Any, n_rows: int, subject: str) -> pd.Series:
    """One value for each row, none of them missing."""
    values = from_any_library(values)
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asarray(values)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
    if values.shape != (n_rows,):
        raise InputError(
            f"{subject} has shape {values.shape}, but there are {n_rows} rows. "
            "Pass one value for each row."
        )
    column = pd.Series(values, copy=False)
    if n_missing := column.isna().sum():
        raise InputError(
            f"{subject} is missing (NaN) in {n_missing} of {n_rows} rows. Fill or drop those rows."
        )
    return column


def _numbers(values: Any, n_rows: int, subject: str) -> np.ndarray:
    is_ready = type(values) is np.ndarray and values.dtype == float and values.shape == (n_rows,)
    if is_ready and np.isfinite(values).all():
        # A read-only view, as pandas would give after a tenth of a small fit's time.
        return np.broadcast_to(values, n_rows)
    numbers = as_numbers(_complete(values, n_rows, subject), subject)
    if not np.isfinite(numbers).all():
        raise InputError(f"{subject} has a value that is infinite or NaN. Correct or drop its row.")
    return numbers


def _weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = _numbers(sample_weight, n_rows, "sample_weight")
    if weights.min() < 0:
        raise InputError(f"sample_weight has the negative value {weights.min():g}. Use 0 or more.")
    if weights.max() == 0:
        raise InputError("Every sample_weight is zero. Give at least one row a positive weight.")
    return weights / weights.max()


def read_moments(time: Any) -> np.ndarray:
    """Checked times as dates if that is what they are, and otherwise as numbers."""
    column = pd.Series(time if np.ndim(time) == 1 else np.asarray(time).ravel())
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.codes if column.cat.ordered else column.astype(object)
    if holds_dates(column):
        return as_dates(column, "time").to_numpy()
    # Other text is refused: "10/1/2024" sorts before "9/1/2024", which would leak the future.
    return as_numbers(column, "time (unless it is dates such as 2024-12-31)")


def _time_ranks(column: pd.Series) -> np.ndarray:
    return np.unique(read_moments(column), return_inverse=True)[1]
