"""The folds that all the models of a comparison share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qmodels.data.rows import Rows
from qmodels.data.schema import take_rows
from qmodels.data.splits import Fold, make_folds
from qmodels.errors import InputError
from qmodels.evaluation.harness.backtest import Backtest
from qmodels.evaluation.harness.dataset import Dataset
from qmodels.model.parameters import check_number


def split(data: Dataset, cv: Any, test: Any, random_state: int | None) -> list[Fold]:
    """`cv` is a number, a `Backtest`, a splitter or pairs of positions. `test` overrules it."""
    for role in ("groups", "time"):
        if role in data.structure and not getattr(data.rows, role).any():
            raise InputError(
                f"{role} has the same value in every row, so no rows can be held out. "
                "Leave it out, or choose another column."
            )
    rng = np.random.default_rng(random_state)
    if test is not None:
        if isinstance(cv, Backtest):
            raise InputError("A fixed test set cannot be combined with a backtest. Choose one.")
        held_out = np.unique(_positions(test, len(data.table), "test"))
        rest = np.setdiff1d(np.arange(len(data.table)), held_out)
        folds = _given_folds(data, [(rest, held_out)], "test")
    elif isinstance(cv, Backtest):
        folds = cv.folds(data, rng)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        folds = _given_folds(data, cv, "cv")
    elif hasattr(cv, "get_n_splits"):
        folds = _given_folds(data, _ask_splitter(data, cv), "cv")
    else:
        check_number("cv", cv, 2, whole=True)
        folds = make_folds(data.units, cv, rng)
    weights = data.rows.weights
    folds = [fold for fold in folds if weights[fold.train].any() and weights[fold.test].any()]
    if not folds:
        raise InputError(
            f"No fold has rows both to fit and to test, out of {len(data.table)} in all. "
            "Add rows, or split them another way."
        )
    return folds


def find_leak(fold: Fold, rows: Rows) -> str | None:
    """What a fold lets a model see that it should not."""
    if np.isin(fold.test, fold.train).any():
        return "tests rows that it also trains on"
    if rows.groups is not None and np.isin(rows.groups[fold.test], rows.groups[fold.train]).any():
        return "splits a group between training and test"
    if rows.time is not None and rows.time[fold.train].max() > rows.time[fold.test].min():
        return "trains on rows later than those it tests"
    return None


def twins_warning(data: Dataset, folds: list[Fold]) -> str | None:
    """A warning if folds that the user chose test copies of the rows that they train on."""
    if data.twins is None or not any(find_leak(fold, data.units) for fold in folds):
        return None
    return (
        "Many rows are exact copies of others, and some test rows have a copy in training, which "
        "flatters flexible models. Drop the copies, or pass a number as cv to keep them together."
    )


def _ask_splitter(data: Dataset, splitter: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """A splitter sees the rows in time order, unless it holds a fold for each row itself."""
    order = np.arange(len(data.table))
    if data.rows.time is not None and not hasattr(splitter, "test_fold"):
        order = np.argsort(data.rows.time, kind="stable")
    rows = data.rows.take(order)
    try:
        pairs = splitter.split(take_rows(data.table, order), rows.y, rows.groups)
        return [(order[train], order[test]) for train, test in pairs]
    except (ValueError, IndexError) as error:
        raise InputError(f"{type(splitter).__name__} cannot split these rows: {error}") from None


def _given_folds(data: Dataset, pairs: Iterable[Any], name: str) -> list[Fold]:
    folds = []
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError("cv must hold pairs of train and test rows. For one set, use test=.")
        fold = Fold(*(_positions(side, len(data.table), name) for side in pair))
        if len(fold.train) and len(fold.test) and (leak := find_leak(fold, data.rows)):
            raise InputError(f"{name} {leak}. Split the rows another way, or pass a number as cv.")
        folds.append(fold)
    return folds


def _positions(rows: Any, n_rows: int, name: str) -> np.ndarray:
    try:
        return np.arange(n_rows)[rows if isinstance(rows, slice) else list(rows)].ravel()
    except IndexError, TypeError, ValueError:
        raise InputError(
            f"{name} must pick rows by positions below {n_rows}, or by True or False for each row."
        ) from None
