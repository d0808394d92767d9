"""The models of a comparison: what each is called, and a fresh copy set to the shared levels."""

from collections.abc import Iterable, Mapping
from inspect import signature
from itertools import count
from typing import Any

import numpy as np
from sklearn.base import clone

from qmodels.errors import InputError, unknown_name
from qmodels.model.protocol import QuantileModel
from qmodels.model.wrappers import innermost
from qmodels.registry import available_models, create, registrations

BASELINE = "constant"


def label_models(models: Any) -> dict[str, Any]:
    """Each registered name or instance under a label of its own, the baseline first."""
    if models is None:
        models = [name for name in available_models() if _is_compared_by_default(name)]
    elif isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable):
        models = [models]
    labelled = _given_labels(models) if isinstance(models, Mapping) else _made_labels(list(models))
    for model in labelled.values():
        if isinstance(model, str) and model not in registrations():
            raise unknown_name("model", model, available_models())
        if isinstance(model, type):
            raise InputError(f"models has a class. Pass an instance: {model.__name__}().")
    return {BASELINE: BASELINE} | labelled


def prepare(model: Any, levels: np.ndarray, random_state: int | None) -> Any:
    """An unfitted model that predicts `levels`, seeded unless it has a seed of its own."""
    settings = {"quantiles": tuple(levels.tolist()), "random_state": random_state}
    if isinstance(model, str):
        accepted = signature(registrations()[model].factory).parameters
        fresh = create(model, **{name: settings[name] for name in settings if name in accepted})
    else:
        fresh = clone(model, safe=False)
    inner = innermost(fresh)
    if not isinstance(inner, QuantileModel):
        raise InputError(f"{type(inner).__name__} needs the methods fit and predict_quantiles.")
    getattr(inner, "check_available", lambda: None)()
    if hasattr(inner, "quantiles"):
        inner.quantiles = settings["quantiles"]
    if hasattr(inner, "random_state") and inner.random_state is None:
        inner.random_state = random_state
    return fresh


def _is_compared_by_default(name: str) -> bool:
    return getattr(registrations()[name].factory, "compared_by_default", True)


def _given_labels(models: Mapping[Any, Any]) -> dict[str, Any]:
    labelled = {str(label): model for label, model in models.items()}
    if _natural_label(labelled.get(BASELINE, BASELINE)) != BASELINE:
        raise InputError(f"The label {BASELINE!r} is the baseline's. Choose another.")
    return labelled


def _made_labels(models: list[Any]) -> dict[str, Any]:
    labelled: dict[str, Any] = {model: model for model in models if isinstance(model, str)}
    for model in models:
        if not isinstance(model, str):
            stem = _natural_label(model)
            labels = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            labelled[next(label for label in labels if label not in labelled)] = model
    return labelled


def _natural_label(model: Any) -> str:
    if isinstance(model, str):
        return model
    kind = type(innermost(model))
    names = (name for name, entry in registrations().items() if entry.factory is kind)
    return next(names, kind.__name__)
