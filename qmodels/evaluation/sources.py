"""From a file and the roles of its columns to the arguments of a comparison."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from qmodels.data.columns import IDENTIFIER_ROWS, EmptyColumn, learn_column
from qmodels.errors import InputError
from qmodels.evaluation.harness.backtest import Backtest, Span
from qmodels.tables.reading import (
    ReadOptions,
    Spelling,
    match_column,
    read_batches,
    read_file,
    read_header,
)

# Values alone cannot tell a row number from a day number, so a numeric identifier goes by its name.
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|identifier|identifiant|key)|id[\W_].*|index|rownames?|no\.?|nr\.?|#"
    r"|(row|record|serial)[\W_]?(no|nr|num|number)?|unnamed: \d+|n°|numéro|编号|序号)"
    r"|.*[a-z](Id|ID)"
)

LEFT_OUT = "left out"
_FEATURE, _TIME_AND_FEATURE = _FEATURE_ROLES = "feature", "time and feature"


class Loaded(NamedTuple):
    """Keywords for `compare`, and what became of the file's rows and columns.

    `roles` says what each column that was read is used as, or why it is not.
    """

    source: Source
    arguments: dict[str, Any]
    n_left_out: int
    spellings: dict[str, Spelling]
    roles: dict[str, str]


@dataclass
class Source:
    """A table on disk and how to split it. Names may differ from the file's in letter case."""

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
    reading: ReadOptions = field(default_factory=ReadOptions)

    def load(self) -> Loaded:
        return self._with_names_of(read_header(self.path, self.reading))._load()

    def _with_names_of(self, header: list[str]) -> Self:
        asked = {role: getattr(self, role) for role in ("target", "groups", "time", "weights")}
        names: dict[str, Any] = {
            role: match_column(name, header) for role, name in asked.items() if name is not None
        }
        return replace(self, **names, drop=[match_column(name, header) for name in self.drop])

    def _load(self) -> Loaded:
        self._check_roles()
        whole, spellings = self._read()
        n_train, roles = len(whole), self._roles(self._rows_with_target(whole))
        features = [name for name, role in roles.items() if role in _FEATURE_ROLES]
        if not features:
            raise InputError(f"No column of {self.path} is left to predict {self.target!r} from.")
        if self.test is not None:
            used = {name: spellings[name] for name in roles if LEFT_OUT not in roles[name]}
            whole = self._join_test(whole[list(used)], self.test, used)
        table = self._rows_with_target(whole)
        if self.time is None and not self.ordered:
            _warn_of_sorted_counter(table[features], table[self.target])
        order = pd.Series(table.index, name="the order of the rows")
        arguments = {
            "X": table[features],
            "y": table[self.target],
            "groups": table.get(self.groups),
            "time": order if self.ordered else table.get(self.time),
            "sample_weight": table.get(self.weights),
            "test": None if self.test is None else table.index >= n_train,
            "cv": self._backtest() or self.cv,
        }
        return Loaded(self, arguments, len(whole) - len(table), spellings, roles)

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

    def _read(self) -> tuple[pd.DataFrame, dict[str, Spelling]]:
        # As text, labels that nothing computes with cannot be refused for what is in them.
        labels = [] if self.groups in (None, self.time, self.weights) else [str(self.groups)]
        options = replace(self.reading, text=[*self.reading.text, *labels])
        unused = set(self.drop) - {self.groups, self.time, self.weights}
        return read_file(self.path, options, ignore=unused)

    def _join_test(
        self, train: pd.DataFrame, path: Path, spellings: dict[str, Spelling]
    ) -> pd.DataFrame:
        test = pd.concat(batch for batch, _ in read_batches(path, self.reading, spellings))
        whole = pd.concat([train, test], ignore_index=True)
        is_copy = whole.duplicated().to_numpy()
        # Where training rows often match one another, so may all the test rows.
        if len(test) >= 10 and is_copy[len(train) :].all() and is_copy[: len(train)].mean() < 0.1:
            raise InputError(
                f"Every row of {path} is also in {self.path}, so models would be tested on "
                f"rows that they were fitted to. Take those rows out of {self.path}."
            )
        return whole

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

    def _roles(self, table: pd.DataFrame) -> dict[str, str]:
        given = {
            self.time: "time" if self.time in self.drop else _TIME_AND_FEATURE,
            self.groups: "groups",
            self.weights: "weights",
            self.target: "target",
        }
        return {name: given.get(name) or _natural_role(name, table[name]) for name in table}


def _natural_role(name: str, column: pd.Series) -> str:
    if column.isna().all():
        return f"{LEFT_OUT}: empty"
    if isinstance(learn_column(name, column.dropna()), EmptyColumn):
        return f"{LEFT_OUT}: identifier or free text"
    if _IDENTIFIER_NAME.fullmatch(name) and _counts_rows(column):
        return f"{LEFT_OUT}: identifier"
    return _FEATURE


def _counts_rows(column: pd.Series) -> bool:
    is_long_and_numeric = len(column) >= IDENTIFIER_ROWS and column.dtype.kind in "iuf"
    return bool(is_long_and_numeric and (column.dropna() % 1 == 0).all() and column.is_unique)


def _warn_of_sorted_counter(X: pd.DataFrame, y: pd.Series) -> None:
    """In a file that is sorted by the target, a row number under any name gives it away."""
    if not (y.is_monotonic_increasing or y.is_monotonic_decreasing):
        return
    for name, column in X.items():
        if _counts_rows(column) and (column.diff().iloc[1:] == 1).all():
            warnings.warn(
                f"The rows are sorted by {y.name!r} and {name!r} counts them, so it gives the "
                f"target away. Unless new rows have it too, pass --drop {name!r}.",
                stacklevel=1,
            )
