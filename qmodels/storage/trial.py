"""A trial prediction on made-up rows, which shows at load whether a model's parts fit together."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from qmodels.combine.wrapper import WrapperModel
from qmodels.data.columns import CategoryColumn, Column, DateColumn, NumberColumn
from qmodels.data.schema import Schema
from qmodels.errors import InputError
from qmodels.model.base import BaseQuantileModel
from qmodels.progress import silenced

_DATES = np.array(["2001-01-01T00", "2023-12-31T23", "NaT"], "datetime64[s]")


def can_rehearse(value: Any) -> bool:
    return isinstance(value, BaseQuantileModel) and hasattr(value, "support_")


def rows_taken(model: BaseQuantileModel) -> int:
    """How many of the made-up rows a sound model predicts. A Pipeline may refuse some or all."""
    for n_rows in (3, 2):
        with suppress(Exception):
            rehearse(model, n_rows)
            return n_rows
    return 0


def rehearse(model: BaseQuantileModel, n_rows: int = 3) -> None:
    """Raise whatever predicting raises."""
    table = _made_up_rows(model.schema_)[:n_rows]
    with warnings.catch_warnings(action="ignore"), silenced():
        # An array of the wrong shape may happen to broadcast with one number of rows, but not two.
        for rows in (table, table[:1]):
            quantiles = _predict(model, rows)
            if quantiles.shape != (len(rows), len(model.levels_)) or quantiles.dtype != float:
                raise ValueError(f"{type(model).__name__} predicts the wrong shape or type")
        with suppress(InputError):  # A distribution needs several levels, all finite.
            model.predict_cdf(table, 0.0)


def _predict(model: BaseQuantileModel, table: Any) -> np.ndarray:
    if isinstance(model, WrapperModel):
        return model.predict_quantiles(table, model.levels_.tolist())
    grid, _ = model._grid_for(model.levels_.tolist())
    # The schema describes what a formula gives, so the rows go in behind it.
    return model._finish(model._predict(BaseQuantileModel._read(model, table), grid))


def _made_up_rows(schema: Schema) -> Any:
    """Each column at its least, at its greatest, and missing."""
    numbers = np.array([schema.low, schema.high, np.full(len(schema.low), np.nan)])
    if schema.is_sparse:
        return numbers[:2]
    if not schema.matches_by_name and all(type(one) is NumberColumn for one in schema.columns):
        return numbers
    starts = np.cumsum([0] + [len(column.features) for column in schema.columns])
    cells = map(_cells, schema.columns, numbers.T[starts[:-1]], strict=True)
    names = pd.Index([column.name for column in schema.columns], object, tupleize_cols=False)
    return pd.DataFrame(dict(enumerate(cells))).set_axis(names, axis=1)


def _cells(column: Column, numbers: np.ndarray) -> Any:
    if isinstance(column, CategoryColumn):
        return [column.categories[0], column.categories[-1], None]
    return _DATES if isinstance(column, DateColumn) else numbers
