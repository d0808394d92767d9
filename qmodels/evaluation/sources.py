"""From a file and the roles of its columns to the arguments of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import infer_dtype

from qmodels.errors import InputError, unknown_name
from qmodels.evaluation.splitting import Backtest, Span
from qmodels.tables.reading import read_header, read_table


class Loaded(NamedTuple):
    """Keywords for `compare`, and the number of rows left out for having no target."""

    arguments: dict[str, Any]
    n_left_out: int


@dataclass
class Source:
    """A table on disk and how to split it. `reading` has the options of `read_table`."""

    path: Path
    target: str
    drop: Sequence[str] = ()
    groups: str | None = None
    time: str | None = None
    ordered: bool = False
    weights: str | None = None
    test: Path | None = None
    cv: int = 5
    window: Span | None = None
    gap: Span = 0
    refit_every: Span | None = None
    reading: dict[str, Any] = field(default_factory=dict)

    def load(self) -> Loaded:
        self._check_roles()
        tables = [self._read()]
        if self.test is not None:
            tables.append(self._read_test(self.test, tables[0]))
        whole = pd.concat(tables, ignore_index=True)[tables[0].columns]
        if self.test is not None and _repeats_training(whole, len(tables[0])):
            raise InputError(
                f"Every row of {self.test} is also in {self.path}, so models would be tested on "
                f"rows that they were fitted to. Take those rows out of {self.path}."
            )
        table = self._rows_with_target(whole)
        others = (self.target, self.groups, self.weights, *self.drop)
        features = [name for name in table.columns if name not in others]
        if not features:
            raise InputError(f"No column of {self.path} is left to predict {self.target!r} from.")
        order = pd.Series(table.index, name="the order of the rows")
        arguments = {
            "X": table[features],
            "y": table[self.target],
            "groups": table.get(self.groups),
            "time": order if self.ordered else table.get(self.time),
            "sample_weight": table.get(self.weights),
            "test": None if self.test is None else table.index >= len(tables[0]),
            "cv": self._backtest() or self.cv,
        }
        return Loaded(arguments, len(whole) - len(table))

    def _backtest(self) -> Backtest | None:
        backtest = Backtest(self.cv, self.window, self.gap, self.refit_every)
        return None if backtest == Backtest(self.cv) else backtest

    def _check_roles(self) -> None:
        if self.target in (self.groups, self.time, self.weights, *self.drop):
            raise InputError(
                f"{self.target!r} is the target, so it cannot be groups, time, weights or dropped."
            )
        if self.ordered and self.time is not None:
            raise InputError("Both time and ordered give the order of the rows. Keep one.")

    def _read(self) -> pd.DataFrame:
        # Kept as text, a column that nothing computes with cannot be refused for what is in it.
        unread = {*self.drop, self.groups} - {None, self.time, self.weights}
        text = [*self.reading.get("text", ()), *unread]
        options: dict[str, Any] = self.reading | {"text": text}
        table = read_table(self.path, **options)
        for name in (self.target, self.groups, self.time, self.weights, *self.drop):
            if name is not None and name not in table.columns:
                raise unknown_name("column", name, table.columns)
        return table

    def _read_test(self, path: Path, train: pd.DataFrame) -> pd.DataFrame:
        """What is text in the training file is text here, though these rows may show only 1, 2."""
        layout: dict[str, Any] = {
            key: self.reading[key] for key in self.reading.keys() & {"encoding", "skip_rows"}
        }
        present = read_header(path, **layout)
        roles = (self.groups, self.time, self.weights)
        needed = [name for name in train.columns if name not in self.drop or name in roles]
        for absent in (name for name in needed if name not in present):
            raise InputError(f"{path} lacks the column {absent!r}. Add it, or drop it.")
        text = [name for name in present if name not in needed or _is_text(train[name])]
        options: dict[str, Any] = self.reading | {"text": text}
        table = read_table(path, **options)
        for odd in (name for name in needed if name not in text and _is_text(table[name])):
            raise InputError(
                f"Column {odd!r} is text in {path}, but not in {self.path}. Correct it, or pass "
                f"--text {odd!r} (text=) if the column is categories."
            )
        return table[needed]

    def _rows_with_target(self, table: pd.DataFrame) -> pd.DataFrame:
        kept = table.dropna(subset=[self.target])
        if kept.empty:
            raise InputError(f"The target {self.target!r} has no values. Choose another column.")
        if kept[self.target].infer_objects().dtype.kind not in "biuf":
            example = str(kept[self.target].iloc[0])
            raise InputError(
                f"The target {self.target!r} must hold numbers, but it has {example!r}. "
                "Choose a numeric column."
            )
        return kept


def _repeats_training(whole: pd.DataFrame, n_train: int) -> bool:
    """Whether all test rows are copies, though training rows seldom match one another."""
    is_copy = whole.duplicated().to_numpy()
    train, test = is_copy[:n_train], is_copy[n_train:]
    return bool(len(test) >= 10 and test.all() and train.mean() < 0.1)


def _is_text(column: pd.Series) -> bool:
    return bool(infer_dtype(column) == "string")
