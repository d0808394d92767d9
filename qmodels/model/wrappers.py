"""Reaching a quantile model through scikit-learn's wrappers, which forward only `predict`."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np


def predict_quantiles(model: Any, X: Any, quantiles: Sequence[float] | None = None) -> np.ndarray:
    """Predict quantiles with a fitted model, also inside a `Pipeline` or a `GridSearchCV`."""
    model, X = reach_fitted(model, X)
    if quantiles is None or not signature(model.predict_quantiles).parameters.keys() - {"X"}:
        return model.predict_quantiles(X)
    return model.predict_quantiles(X, quantiles)


def reach_fitted(model: Any, X: Any) -> tuple[Any, Any]:
    """The quantile model inside fitted wrappers, and X as the steps before it hand it on."""
    if hasattr(model, "best_estimator_"):
        return reach_fitted(model.best_estimator_, X)
    if is_pipeline(model):
        return reach_fitted(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return model, X


def innermost(model: Any) -> Any:
    """The quantile model that a `Pipeline` ends in or that a search tunes."""
    return layers(model)[-1]


def layers(model: Any) -> list[Any]:
    """The pipelines and searches around a quantile model, outermost first, and then the model."""
    if is_pipeline(model):
        return [model, *layers(model[-1])]
    return [model, *layers(model.estimator)] if is_search(model) else [model]


def parts(model: Any) -> list[Any]:
    """The model and its parameters at every depth, which include any models that it holds."""
    return [model, *(model.get_params().values() if hasattr(model, "get_params") else ())]


def is_pipeline(model: Any) -> bool:
    # Known by its shape, since importing sklearn.pipeline would slow every command's start.
    return hasattr(type(model), "named_steps")


def is_search(model: Any) -> bool:
    return hasattr(model, "refit") and hasattr(model, "estimator")
