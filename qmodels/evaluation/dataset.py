"""The data of a comparison, and the folds that all its models share."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from qmodels.data.rows import Rows
from qmodels.data.schema import Schema, Table, as_table
from qmodels.data.splits import Fold, make_folds
from qmodels.errors import InputError, unknown_name
from qmodels.model.parameters import check_number


class Dataset(NamedTuple):
    """Checked features and rows. `structure` has the groups and times as the user gave them."""

    table: Table
    rows: Rows
    structure: dict[str, Any]
    target_name: str

    @classmethod
    def check(cls, X: Any, y: Any, groups: Any = None, time: Any = None) -> Self:
        """`groups` and `time` are columns of X by name, or one value for each row."""
        table = as_table(X)
        given = {"groups": _named_column(table, groups), "time": _named_column(table, time)}
        if isinstance(groups, str):
            table = as_table(pd.DataFrame(table).drop(columns=groups))
        rows = Rows.check(len(table), y, **given)
        # A column that no model can read is the input's fault, not each model's failure.
        Schema.learn(table)
        structure = {
            role: _positional(values) for role, values in given.items() if values is not None
        }
        name = getattr(y, "name", None)
        return cls(table, rows, structure, "y" if name is None else str(name))

    def folds(self, cv: Any, random_state: int | None) -> list[Fold]:
        """`cv` is a number of folds, a scikit-learn splitter, or pairs of train and test rows."""
        for role in self.structure:
            if not getattr(self.rows, role).any():
                raise InputError(
                    f"{role} has the same value in every row, so no rows can be held out. "
                    "Leave it out, or choose another column."
                )
        if isinstance(cv, Iterable) and not isinstance(cv, str):
            folds = self._given_folds(cv)
        elif hasattr(cv, "get_n_splits"):
            folds = self._given_folds(cv.split(self.table, self.rows.y, self.rows.groups))
        else:
            check_number("cv", cv, 2, whole=True)
            folds = make_folds(self.rows, cv, np.random.default_rng(random_state))
        if not folds:
            raise InputError(
                f"No fold has rows both to fit and to test, out of {len(self.table)} in all. "
                "Add rows, or split them another way."
            )
        return folds

    def _given_folds(self, pairs: Iterable[tuple[Any, Any]]) -> list[Fold]:
        positions = np.arange(len(self.table))
        folds = [Fold(positions[train], positions[test]) for train, test in pairs]
        folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
        for fold in folds:
            self._refuse_leak(fold)
        if folds and np.bincount(np.concatenate([fold.test for fold in folds])).max() > 1:
            raise InputError("cv tests some rows more than once. Use disjoint folds, as in KFold.")
        return folds

    def _refuse_leak(self, fold: Fold) -> None:
        groups, time = self.rows.groups, self.rows.time
        if np.isin(fold.test, fold.train).any():
            raise InputError("cv tests rows that it also trains on. Keep the two apart.")
        if groups is not None and np.isin(groups[fold.test], groups[fold.train]).any():
            raise InputError("cv splits a group between training and test. Pass a number as cv.")
        if time is not None and time[fold.train].max() > time[fold.test].min():
            raise InputError("cv trains on rows later than those it tests. Pass a number as cv.")


def _named_column(table: Table, values: Any) -> Any:
    if not isinstance(values, str):
        return values
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"X has no column names, so {values!r} names nothing. Pass its values.")
    if values not in table.columns:
        raise unknown_name("column", values, table.columns)
    return table[values]


def _positional(values: Any) -> Any:
    """The values without an index. NumPy would lose the order of categories."""
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        return pd.Categorical(values)
    return np.asarray(values).ravel()
