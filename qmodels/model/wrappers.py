"""Reaching a quantile model through scikit-learn's wrappers, which forward only `predict`."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np


def predict_quantiles(model: Any, X: Any, quantiles: Sequence[float] | None = None) -> np.ndarray:
    """Predict quantiles with a fitted model, also inside a `Pipeline` or a `GridSearchCV`."""
    if hasattr(model, "best_estimator_"):
        return predict_quantiles(model.best_estimator_, X, quantiles)
    if _is_pipeline(model):
        return predict_quantiles(
            model[-1], model[:-1].transform(X) if len(model) > 1 else X, quantiles
        )
    if quantiles is None or not signature(model.predict_quantiles).parameters.keys() - {"X"}:
        return model.predict_quantiles(X)
    return model.predict_quantiles(X, quantiles)


def innermost(model: Any) -> Any:
    """The quantile model that a `Pipeline` ends in or that a search tunes."""
    if _is_pipeline(model):
        return innermost(model[-1])
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        return innermost(model.estimator)
    return model


def _is_pipeline(model: Any) -> bool:
    # Known by its shape, since importing sklearn.pipeline would slow every command's start.
    return hasattr(model, "named_steps")
