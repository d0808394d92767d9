"""The data of a comparison."""

from hashlib import sha256
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from qmodels.data.rows import Rows
from qmodels.data.schema import Schema, Table, as_table
from qmodels.data.twins import group_twins
from qmodels.errors import InputError, unknown_name


class Dataset(NamedTuple):
    """Checked features and rows.

    `structure` has the weights, groups and times as the user gave them, and `role_names` the
    columns that they came from. `clocks` names the features that only ever move one way in time,
    such as the time itself or the year. `twins` numbers the sets of exact copies, if there are
    too many for chance and no groups or times.
    """

    table: Table
    rows: Rows
    structure: dict[str, Any]
    role_names: dict[str, str]
    target_name: str
    clocks: tuple[Any, ...]
    twins: np.ndarray | None

    @classmethod
    def check(
        cls, X: Any, y: Any, groups: Any = None, time: Any = None, sample_weight: Any = None
    ) -> Self:
        """The last three are columns of X by name, or one value for each row."""
        table = as_table(X)
        asked = {"sample_weight": sample_weight, "groups": groups, "time": time}
        given = {role: _named_column(table, values) for role, values in asked.items()}
        if not_features := [name for name in (groups, sample_weight) if isinstance(name, str)]:
            table = as_table(pd.DataFrame(table).drop(columns=not_features))
        rows = Rows.check(len(table), y, **given)
        # A column that no model can read is the input's fault, not each model's failure.
        schema, values = Schema.learn(table)
        structure = {role: _positional(of) for role, of in given.items() if of is not None}
        names = {role: _name(given[role], "one value for each row") for role in structure}
        clocks = () if rows.time is None else _clocks(schema, values, rows.time)
        twins = group_twins(values, rows).groups if rows.groups is None else None
        return cls(table, rows, structure, names, _name(y, "y"), clocks, twins)

    @property
    def units(self) -> Rows:
        """The rows, grouped into what is held out together and counts once as evidence."""
        return self.rows if self.twins is None else self.rows._replace(groups=self.twins)

    def fingerprint(self) -> str:
        """A digest that changes with any name, type or value, and with the order of the rows."""
        digest = sha256()
        columns = [*pd.DataFrame(self.table).items(), ("y", self.rows.y), *self.structure.items()]
        for name, values in columns:
            column = pd.Series(values)
            # The full repr of a categorical type is cut short, and its order can matter.
            order = column.cat.categories.tolist() if column.dtype == "category" else None
            digest.update(repr((name, str(column.dtype), order)).encode())
            hashable = column.map(repr) if column.dtype == object else column
            digest.update(pd.util.hash_pandas_object(hashable, index=False).to_numpy().tobytes())
        return digest.hexdigest()


def _name(values: Any, default: str) -> str:
    name = getattr(values, "name", None)
    return default if name is None else str(name)


def _clocks(schema: Schema, values: np.ndarray, time: np.ndarray) -> tuple[Any, ...]:
    order, clocks, position = np.argsort(time, kind="stable"), [], 0
    for column in schema.columns:
        steps = np.diff(values[order, position])
        is_one_way = (steps >= 0).all() or (steps <= 0).all()
        if is_one_way and steps.any() and not column.features[0].categories:
            clocks.append(column.name)
        position += len(column.features)
    return tuple(clocks)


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
