"""The base of models that hold other models, which must see the user's own table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from qmodels.combine.copies import resolve
from qmodels.combine.inner import each_warning_once, fit_inner
from qmodels.data.rows import Rows
from qmodels.data.schema import Table, as_table, take_rows
from qmodels.errors import InputError
from qmodels.model.base import BaseQuantileModel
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
        with each_warning_once():
            return super().fit(X, y, sample_weight, groups, time)

    def _prepare(self, table: Table, values: np.ndarray) -> Table:
        self.seed_ = int(self._rng().integers(2**31))
        return table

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

    def _learn_encoding(self, values: np.ndarray, weights: np.ndarray) -> None:
        """Inner models do their own encoding."""

    def _read(self, X: Any) -> Any:
        return self._check(X)[0]

    def _check(self, X: Any) -> tuple[Table, np.ndarray]:
        """The table in the form and column order that `fit` saw, and its feature values."""
        table, schema, owner = as_table(X, self.accepts_sparse), self.schema_, type(self).__name__
        values = schema.read(table, owner)
        if isinstance(table, pd.DataFrame):
            table = schema.select(table, owner) if schema.matches_by_name else table.to_numpy()
        elif schema.matches_by_name and isinstance(table, np.ndarray):
            table = pd.DataFrame(table, columns=schema.names).infer_objects()
        return table, values

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")
