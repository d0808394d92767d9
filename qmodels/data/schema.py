"""A table's columns as learnt in `fit`, and the reading of any later table the same way."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from qmodels.data.columns import (
    Column,
    Feature,
    NumberColumn,
    from_any_library,
    is_plain_number,
    learn_column,
)
from qmodels.data.sparse import read_sparse
from qmodels.errors import ExtrapolationWarning, InputError

type Table = pd.DataFrame | np.ndarray

_CACHED_CELLS = 1 << 16


def as_table(X: Any, accept_sparse: bool = False) -> Table:
    """`X` as a DataFrame or a 2-D array, with at least one column."""
    X = from_any_library(X)
    if issparse(X):
        if not accept_sparse:
            raise InputError("X is sparse, which is not supported. Pass X.toarray().")
        X = X.tocsr()
    elif isinstance(X, pd.Series):
        X = X.to_frame()
    elif isinstance(X, Mapping) or _is_records(X):
        try:
            X = pd.DataFrame(X)
        except ValueError as error:
            raise InputError(f"X must have a list of one length for each name: {error}.") from None
    elif isinstance(X, list | tuple):
        # NumPy would turn the numbers beside a text cell into text.
        X = np.array(X, dtype=object)
    elif not isinstance(X, pd.DataFrame):
        X = np.asarray(X)
    if X.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but its shape is {X.shape}. "
            "Reshape your data: X.reshape(-1, 1) makes one column."
        )
    if X.shape[1] == 0:
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()][0]
        raise InputError(f"X has several columns named {repeated!r}. Give each its own name.")
    return X


def take_rows(table: Table, rows: np.ndarray | slice) -> Table:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


@dataclass
class Schema:
    """The training table's columns, and the range of each of their features."""

    columns: list[Column]
    matches_by_name: bool
    low: np.ndarray
    high: np.ndarray
    is_sparse: bool = False

    @classmethod
    def learn(cls, table: Table) -> tuple[Schema, np.ndarray]:
        """The table's schema and its feature values."""
        columns: list[Column]
        # First, since it refuses a width that would take long even to list.
        values = read_sparse(table) if issparse(table) else None
        if issparse(table) or _is_numeric_array(table):
            columns = [NumberColumn(position) for position in range(table.shape[1])]
        else:
            columns = [learn_column(*named) for named in pd.DataFrame(table).items()]
        values = _read(table, columns) if values is None else values
        low, high = _finite_range(values, columns)
        return cls(columns, isinstance(table, pd.DataFrame), low, high, issparse(table)), values

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    @property
    def features(self) -> list[Feature]:
        return _features(self.columns)

    def read(self, table: Table, owner: str) -> np.ndarray:
        """The feature values of new rows, in a fresh array: column-major, or sparse as in `fit`."""
        values = self._values(table, owner)
        if values.shape[0]:
            self._warn_if_far(*_finite_range(values, self.columns))
        return values

    def outside_range(self, table: pd.DataFrame) -> pd.DataFrame:
        """Whether each cell is beyond the training extremes, or of a category not seen there."""
        values = _dense(self._values(table, "the model"))
        is_outside, position = {}, 0
        for column in self.columns:
            # A date's other features are its calendar parts, which have no range to leave.
            cells, low, high = values[:, position], self.low[position], self.high[position]
            is_category = column.features[0].categories
            is_outside[column.name] = (
                np.isnan(cells) if is_category else (cells < low) | (cells > high)
            )
            position += len(column.features)
        return pd.DataFrame(is_outside, table.index)

    def select(self, table: pd.DataFrame, owner: str) -> pd.DataFrame:
        """The training table's columns, in their order."""
        if table.columns.tolist() == self.names:
            return table
        if absent := [name for name in self.names if name not in table.columns]:
            raise InputError(
                f"X lacks columns that {owner} was fitted with: {absent[:10]}. "
                "Add them, empty if their values are unknown."
            )
        return table[self.names]

    def _values(self, table: Table, owner: str) -> np.ndarray:
        if self.matches_by_name and isinstance(table, pd.DataFrame):
            table = self.select(table, owner)
        if table.shape[1] != len(self.columns):
            raise InputError(
                f"X has {table.shape[1]} features, "
                f"but {owner} is expecting {len(self.columns)} features as input."
            )
        if self.is_sparse:
            return read_sparse(table if issparse(table) else _read(table, self.columns))
        return _read(_dense(table), self.columns)

    def _warn_if_far(self, low: np.ndarray, high: np.ndarray) -> None:
        margin = (self.high - self.low) / 2
        is_far = (margin > 0) & ((low < self.low - margin) | (high > self.high + margin))
        if not is_far.any():
            return
        flagged = zip(self.features, is_far, strict=True)
        if names := [feature.name for feature, far in flagged if far and not feature.categories]:
            warnings.warn(
                f"Some rows lie far outside the training range of {names[:10]}, where quantiles "
                "cannot be trusted. Check their units, or fit on rows that cover them.",
                ExtrapolationWarning,
                stacklevel=5,
            )


def _features(columns: list[Column]) -> list[Feature]:
    return [feature for column in columns for feature in column.features]


def _is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def _dense(table: Any) -> Table:
    return table.toarray() if issparse(table) else table


def _is_numeric_array(table: Table) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "biuf"


def _is_numeric_frame(table: Table) -> bool:
    return isinstance(table, pd.DataFrame) and all(map(is_plain_number, table.dtypes.tolist()))


def _read(table: Any, columns: list[Column]) -> np.ndarray:
    if _is_numeric_array(table) and all(isinstance(column, NumberColumn) for column in columns):
        values = np.empty(table.shape, order="F")
        # NumPy transposes several times faster in blocks that fit the cache.
        step = max(_CACHED_CELLS // len(columns), 64)
        for start in range(0, len(table), step):
            values[start : start + step] = table[start : start + step]
        return values
    if _is_numeric_frame(table) and all(type(column) is NumberColumn for column in columns):
        # In one call, since pandas takes longer to hand over a column than to copy a short one.
        return np.asfortranarray(table.to_numpy(np.float64, copy=True))
    cells = (series for _, series in pd.DataFrame(table).items())
    parts = [column.read(series) for column, series in zip(columns, cells, strict=True)]
    return np.array([feature for part in parts for feature in part]).T


def _finite_range(values: Any, columns: list[Column]) -> tuple[np.ndarray, np.ndarray]:
    if issparse(values):
        low, high = values.min(axis=0).toarray().ravel(), values.max(axis=0).toarray().ravel()
    elif values.size <= _CACHED_CELLS:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    else:
        # Column by column, the second reduction finds its numbers still in the cache.
        low, high = np.array([(np.fmin.reduce(x), np.fmax.reduce(x)) for x in values.T]).T
    infinite = np.isinf(low) | np.isinf(high)
    if infinite.any():
        name = _features(columns)[infinite.argmax()].name
        raise InputError(
            f"Column {name!r} has an infinite value. Replace it with a number, or leave it missing."
        )
    return low, high
