"""One model on one fold: the unit of work that goes to a worker."""

import warnings
from inspect import signature
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from qmodels.data.schema import take_rows
from qmodels.data.splits import Fold
from qmodels.errors import SmallSampleWarning
from qmodels.evaluation.dataset import Dataset
from qmodels.evaluation.forecast import check_predictions
from qmodels.model.wrappers import innermost, predict_quantiles
from qmodels.progress import silenced

# Python hides these by default: they are for a library's authors, not about the user's data.
_DEVELOPER_WARNINGS = (
    DeprecationWarning,
    PendingDeprecationWarning,
    ImportWarning,
    ResourceWarning,
)


class Trial(NamedTuple):
    predictions: np.ndarray
    fit_seconds: float
    predict_seconds: float
    warnings: list[str]


def run_trial(template: Any, data: Dataset, fold: Fold, levels: np.ndarray) -> Trial:
    """Fit a copy of `template` on the fold's training rows, and predict its test rows."""
    model = clone(template, safe=False)
    train = fold.train
    if data.rows.time is not None:
        # A model that is not told the times may still rely on the order of its rows.
        train = train[np.argsort(data.rows.time[train], kind="stable")]
    X_train, X_test = take_rows(data.table, train), take_rows(data.table, fold.test)
    with silenced(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        keywords = _structure_keywords(model, data, train)
        getattr(innermost(model), "warm_up", lambda: None)()
        start = perf_counter()
        model.fit(X_train, data.rows.y[train], **keywords)
        fitted = perf_counter()
        predictions = predict_quantiles(model, X_test, levels.tolist())
        predicted = perf_counter()
    return Trial(
        check_predictions(predictions, len(fold.test), levels),
        fitted - start,
        predicted - fitted,
        [str(one.message) for one in caught if not issubclass(one.category, _DEVELOPER_WARNINGS)],
    )


def _structure_keywords(model: Any, data: Dataset, train: np.ndarray) -> dict[str, Any]:
    """The groups and times of the training rows, as far as the model's `fit` takes them."""
    keywords = {}
    for role, values in data.structure.items():
        if (keyword := _keyword(model, role)) is None:
            continue
        if np.ptp(getattr(data.rows, role)[train]) > 0:
            keywords[keyword] = values[train]
        else:
            warnings.warn(
                f"A fold's training rows all have one value of {role}, so it was fitted without "
                f"{role} and its intervals may be too narrow.",
                SmallSampleWarning,
                stacklevel=1,
            )
    return keywords


def _keyword(model: Any, role: str) -> str | None:
    """The keyword of `model.fit` that reaches whatever splits by `role`, if there is one."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        inner = _keyword(last, role)
        return inner and f"{step}__{inner}"
    if innermost(model) is not model:
        # A search hands groups to its own splitter, and any other keyword to the model it tunes.
        return role if role == "groups" else _keyword(model.estimator, role)
    return role if role in signature(model.fit).parameters else None
