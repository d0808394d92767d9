"""The base of models that hold other models, which must see the user's own table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import column_or_1d

from qmodels.combine.inner import each_warning_once, fit_inner, resolve
from qmodels.data.rows import Rows
from qmodels.data.schema import Schema, Table, as_table, take_rows
from qmodels.errors import InputError
from qmodels.model.base import BaseQuantileModel
from qmodels.model.levels import check_levels, level_grid
from qmodels.model.target import Bounds, Support
from qmodels.model.wrappers import innermost


@dataclass(eq=False, repr=False)
class WrapperModel(BaseQuantileModel):
    """A model whose `_fit` and `_predict` get X as a checked table, and not as a matrix.

    Subclasses fit their inner models with `_fit_inner`, and ask them with `predict_inner`.
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn from a table and a target. `groups` and `time` govern every inner split."""
        levels = self._level_grid()
        table = as_table(X, self.accepts_sparse)
        if y is not None and np.asarray(y).shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        rows = Rows.check(table.shape[0], y, sample_weight, groups, time)
        if not rows.weights.all():
            kept = np.flatnonzero(rows.weights)
            table, rows = take_rows(table, kept), rows.take(kept)

        self.__dict__.pop("support_", None)
        support = Support.learn(rows, self._bounds())
        self.levels_, (self.n_rows_, self.n_features_in_) = levels, table.shape
        self.schema_, values = Schema.learn(table)
        self._learn_encoding(values, rows.weights)
        self.seed_ = int(self._rng().integers(2**31))
        with each_warning_once():
            self._fit(table, rows)
        self.support_ = support
        self._warn_if_unresolved(levels)
        return self

    def _fit_inner(
        self, model: Any, table: Table, rows: Rows, subset: np.ndarray | None = None
    ) -> Any:
        """A copy of a name or an instance, fitted at `levels_` on all the rows or on `subset`."""
        if subset is not None:
            table, rows = take_rows(table, subset), rows.take(subset)
        return fit_inner(self._with_clipping(model), table, rows, self.levels_, self.seed_)

    def _with_clipping(self, model: Any) -> Any:
        if self.clip_percentiles is None:
            return model
        model = clone(resolve(model), safe=False)
        if not hasattr(innermost(model), "clip_percentiles"):
            raise InputError(
                f"{type(innermost(model)).__name__} has no clip_percentiles to pass on to. "
                "Unset it, and clip X beforehand."
            )
        innermost(model).clip_percentiles = self.clip_percentiles
        return model

    def _level_grid(self) -> np.ndarray:
        return level_grid(check_levels(self.quantiles))

    def _bounds(self) -> Bounds | None:
        return self.bounds

    def _learn_encoding(self, values: np.ndarray, weights: np.ndarray) -> None:
        """Inner models do their own encoding."""

    def _read(self, X: Any) -> Any:
        return self._check(X)[0]

    def _check(self, X: Any) -> tuple[Table, np.ndarray]:
        """The table in the form and column order that `fit` saw, and its feature values."""
        table = as_table(X, self.accepts_sparse)
        values = self.schema_.read(table, type(self).__name__)
        names = [column.name for column in self.schema_.columns]
        if isinstance(table, pd.DataFrame):
            table = table[names] if self.schema_.matches_by_name else table.to_numpy()
        elif self.schema_.matches_by_name and isinstance(table, np.ndarray):
            table = pd.DataFrame(table, columns=names).infer_objects()
        return table, values

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")
