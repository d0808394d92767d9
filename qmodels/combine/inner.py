"""Fitting and asking the model inside a wrapper, whoever wrote it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any

import numpy as np

from qmodels.combine.copies import fresh_copy
from qmodels.data.rows import Rows
from qmodels.data.schema import Table, take_rows
from qmodels.errors import ExtrapolationWarning, InputError, SmallSampleWarning
from qmodels.model.levels import format_levels
from qmodels.model.protocol import call_if_present
from qmodels.model.wrappers import innermost, is_pipeline, is_search, predict_quantiles


def fit_inner(model: Any, table: Table, rows: Rows, levels: np.ndarray | None, seed: int) -> Any:
    """A fitted copy of a name or an instance, set to `levels`, and seeded unless it has a seed."""
    fresh = fresh_copy(model, levels, seed)
    if rows.time is not None:
        # A model that is not told the times may still rely on the order of its rows.
        order = np.argsort(rows.time, kind="stable")
        table, rows = take_rows(table, order), rows.take(order)
    with _without_data_warnings():
        fresh.fit(table, rows.y, **_fit_keywords(fresh, rows))
    return fresh


def held_out_inner(fitted: Any, rows: Rows) -> np.ndarray | None:
    """Any held-out quantiles that a model made in `fit_inner`, back in the order of `rows`."""
    quantiles = call_if_present(fitted, "held_out_quantiles")
    if quantiles is None or rows.time is None:
        return quantiles
    return quantiles[np.argsort(np.argsort(rows.time, kind="stable"))]


def predict_inner(model: Any, table: Table, levels: np.ndarray) -> np.ndarray:
    """A fitted model's (rows, levels) quantiles at rising `levels`: finite, and sorted."""
    with _without_data_warnings():
        predictions = predict_quantiles(model, table, levels.tolist())
    predictions = np.asarray(predictions, dtype=np.float64)
    name = type(innermost(model)).__name__
    if predictions.shape != (table.shape[0], len(levels)):
        raise InputError(
            f"{name} returned shape {predictions.shape} for {table.shape[0]} rows at the levels "
            f"{format_levels(levels)}. It must give a column for each level."
        )
    return np.sort(check_finite(predictions, name), axis=1)


def check_finite(predictions: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(predictions).all():
        raise InputError(f"{name} predicted a value that is infinite or NaN. Check it on its own.")
    return predictions


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Hold warnings back, and then give each one once, however many folds raised it."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in {str(one.message): one.message for one in caught}.values():
        warnings.warn(warning, stacklevel=4)


@contextmanager
def _without_data_warnings() -> Iterator[None]:
    """The wrapper gives these once, about all its rows, in place of once for each fold."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExtrapolationWarning)
        warnings.simplefilter("ignore", SmallSampleWarning)
        yield


def _fit_keywords(model: Any, rows: Rows) -> dict[str, np.ndarray]:
    """The weights, groups and times that vary, as far as the model's `fit` takes them."""
    # Weights average 1, so that penalties and least leaf weights keep their meaning.
    weights = rows.weights / rows.weights.mean()
    keywords = {}
    for role, values in {
        "sample_weight": weights,
        "groups": rows.groups,
        "time": rows.time,
    }.items():
        if values is None or np.ptp(values) == 0:
            continue
        if keyword := _keyword(model, role):
            keywords[keyword] = values
        elif role == "sample_weight":
            warnings.warn(
                f"{type(model).__name__} takes no sample_weight, so it was fitted without. "
                "The weights still count in the calibration.",
                stacklevel=1,
            )
    return keywords


def _keyword(model: Any, role: str) -> str | None:
    """The keyword of `model.fit` that reaches whatever uses `role`, if there is one."""
    if is_pipeline(model):
        step, last = model.steps[-1]
        inner = _keyword(last, role)
        return inner and f"{step}__{inner}"
    if is_search(model):
        # A search hands groups to its own splitter, and any other keyword to the model it tunes.
        return role if role == "groups" else _keyword(model.estimator, role)
    return role if role in signature(model.fit).parameters else None
