"""The model under test: fresh copies of it, what it claims, and the fit that checks share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from qmodels.combine.calibrated import CalibratedModel
from qmodels.combine.copies import resolve
from qmodels.evaluation.harness.candidates import prepare
from qmodels.model.levels import DEFAULT_LEVELS
from qmodels.model.loss import mean_pinball
from qmodels.model.wrappers import innermost, predict_quantiles
from qmodels.registry import capabilities, is_built_on_base
from qmodels.testing.check import expect
from qmodels.testing.samples import sloped

ITERATION_LIMITS = ("max_iter", "max_epochs")
# Checks bring their own data, which these settings would not suit.
_UNSET = {"bounds": None, "prefit": False}


class Subject:
    """A name, a class or an instance, which is only ever copied."""

    def __init__(self, model: Any) -> None:
        self.template = model() if isinstance(model, type) else resolve(model)
        # On a grid of 1/4096, the values stay exact when they are shifted by 1e9.
        X, y = (np.round(values * 4096) / 4096 for values in sloped(2800, slope=2))
        self.X, self.y, self.new_X, self.new_y = X[:800], y[:800], X[800:], y[800:]

    @cached_property
    def traits(self) -> set[str]:
        """The capabilities that the model declares, and what else decides which checks apply."""
        layers = _layers(self.template)
        core = innermost(layers[-1])
        traits = capabilities(self.template) | {
            # A wrapper hands its model the user's own table and weights.
            "base": all(map(is_built_on_base, layers)),
            "weights": all(capabilities(layer)["weights"] for layer in layers),
            "saving": all(hasattr(layer, "export_state") for layer in layers),
            "features": getattr(core, "uses_features", True),
            "penalty": bool(getattr(core, "alpha", 0)),
            "iterations": any(hasattr(self.template, name) for name in ITERATION_LIMITS),
        }
        return {name for name, holds in traits.items() if holds}

    @cached_property
    def fitted(self) -> Any:
        """A copy fitted on `X` and `y`, which checks may ask but not change."""
        return self.fit(self.X, self.y)

    @cached_property
    def predictions(self) -> np.ndarray:
        return ask(self.fitted, self.new_X)

    def fresh(self, levels: Sequence[float] = DEFAULT_LEVELS, /, **settings: Any) -> Any:
        """An unfitted, seeded copy, with those of `settings` that it has."""
        model = clone(self.template, safe=False)
        if isinstance(model, CalibratedModel):
            model.model = clone(model.model, safe=False)  # A clone shares a model that is prefit.
        for layer in _layers(model):
            _set(layer, _UNSET)
        model = prepare(model, np.array(levels), random_state=0)
        _set(model, settings)
        return model

    def fit(self, X: Any, y: np.ndarray, **structure: Any) -> Any:
        return fit(self.fresh(), X, y, **structure)


def fit(model: Any, X: Any, y: np.ndarray, **structure: Any) -> Any:
    """The model, fitted on copies. The protocol lets `fit` return anything."""
    model.fit(X.copy(), y.copy(), **structure)
    return model


def ask(model: Any, X: Any, levels: Sequence[float] = DEFAULT_LEVELS) -> np.ndarray:
    """The model's quantiles, once they are known to have the protocol's form."""
    predictions = predict_quantiles(model, X.copy(), list(levels))
    form = "predict_quantiles must return a finite array of (rows, levels)"
    expect(isinstance(predictions, np.ndarray), f"{form}, not a {type(predictions).__name__}.")
    shape = X.shape[0], len(levels)
    expect(predictions.shape == shape, f"{form}, here {shape}, not {predictions.shape}.")
    expect(np.isfinite(predictions).all(), f"{form}, but gave NaN or infinity.")
    return predictions


def loss(y: np.ndarray, predictions: np.ndarray) -> float:
    return mean_pinball(y, predictions, np.array(DEFAULT_LEVELS), np.ones(len(y)))


def relative_loss(y: np.ndarray, predictions: np.ndarray) -> float:
    """The loss over that of the best forecast that ignores X."""
    return loss(y, predictions) / loss(y, np.quantile(y, DEFAULT_LEVELS)[None])


def coverage(model: Any, X: Any, y: np.ndarray) -> float:
    """The share of rows within the 90% interval."""
    low, *_, high = ask(model, X).T
    return float(np.mean((low <= y) & (y <= high)))


def _layers(model: Any) -> list[Any]:
    """The model and each that it calibrates, outermost first."""
    inner = _layers(resolve(model.model)) if isinstance(model, CalibratedModel) else []
    return [model, *inner]


def _set(model: Any, settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        if hasattr(innermost(model), name):
            setattr(innermost(model), name, value)
