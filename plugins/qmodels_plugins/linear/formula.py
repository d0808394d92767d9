"""Model formulas, through formulaic."""

from typing import Any, NamedTuple, Self

import pandas as pd
from formulaic import ModelSpec, model_matrix
from formulaic.errors import FormulaicError

from qmodels import InputError


class Terms(NamedTuple):
    """The right side of a formula, with what its transforms and categories learnt."""

    spec: ModelSpec

    @classmethod
    def learn(cls, formula: str, table: Any, y: Any) -> tuple[Self, pd.DataFrame, Any]:
        """The terms, their columns, and the target: the formula's left side if it has one."""
        matrices = _evaluate(formula, table)
        if not isinstance(matrices, pd.DataFrame):
            if y is not None:
                raise InputError(
                    f"The formula {formula!r} names a target and y is given too. "
                    "Call fit(table), or leave out the formula's left side."
                )
            if matrices.lhs.shape[1] != 1 or not isinstance(matrices.rhs, pd.DataFrame):
                raise InputError(f"The formula {formula!r} must be one numeric target ~ terms.")
            y, matrices = matrices.lhs.iloc[:, 0], matrices.rhs
        return cls(matrices.model_spec), _without_intercept(matrices), y

    @property
    def has_intercept(self) -> bool:
        return "Intercept" in self.spec.column_names

    def read(self, table: Any) -> pd.DataFrame:
        return _without_intercept(_evaluate(self.spec, table))


def _evaluate(formula: str | ModelSpec, table: Any) -> Any:
    if not isinstance(table, pd.DataFrame):
        raise InputError("A formula refers to columns by name, so X must be a DataFrame.")
    # Left missing, a category would pass for the reference level.
    text = table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz", "timedelta"])
    gaps = {
        name: text[name].astype(object).fillna("missing") for name in text if text[name].hasnans
    }
    try:
        return model_matrix(formula, table.assign(**gaps), context={}, na_action="ignore")
    except FormulaicError as error:
        raise InputError(f"The formula cannot be applied to X: {error}") from None


def _without_intercept(matrix: pd.DataFrame) -> pd.DataFrame:
    columns = matrix.drop(columns="Intercept", errors="ignore")
    if columns.shape[1] == 0:
        raise InputError('The formula has no terms. For the intercept alone, use model "constant".')
    return columns
