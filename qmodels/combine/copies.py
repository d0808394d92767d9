"""From models as users give them, by name or as instances, to labelled and unfitted copies."""

from collections.abc import Iterable, Mapping
from inspect import signature
from itertools import count
from typing import Any

import numpy as np
from sklearn.base import clone

from qmodels.errors import InputError
from qmodels.model.base import BaseQuantileModel
from qmodels.model.wrappers import innermost, parts
from qmodels.registry import create, registrations


def resolve(model: Any) -> Any:
    """The model that a registered name stands for. An instance is returned as it is."""
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Pass an instance: {model.__name__}().")
    return create(model) if isinstance(model, str) else model


def fresh_copy(model: Any, levels: np.ndarray | None = None, seed: int | None = None) -> Any:
    """An unfitted model that is set to `levels`, and seeded unless it has a seed of its own."""
    settings: dict[str, Any] = {"random_state": seed}
    if levels is not None:
        settings["quantiles"] = tuple(levels.tolist())
    if isinstance(model, str) and model in registrations():
        accepted = signature(registrations()[model].factory).parameters
        fresh = create(model, **{name: settings[name] for name in settings if name in accepted})
    else:
        fresh = clone(resolve(model), safe=False)
    if levels is not None and hasattr(innermost(fresh), "quantiles"):
        innermost(fresh).quantiles = settings["quantiles"]
    _seed(fresh, seed)
    return fresh


def label_each(models: Mapping[Any, Any] | Iterable[Any]) -> dict[str, Any]:
    """Each model under its key in a mapping, or else its name: `linear`, then `linear-2`."""
    if isinstance(models, Mapping):
        return {str(label): model for label, model in models.items()}
    models = list(models)
    names = {model for model in models if isinstance(model, str)}
    labelled: dict[str, Any] = {}
    for model in models:
        label = stem = natural_label(model)
        if not isinstance(model, str):
            labels = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            label = next(free for free in labels if free not in names and free not in labelled)
        labelled[label] = model
    return labelled


def natural_label(model: Any) -> str:
    """The name that a model is registered under, or else that of its class."""
    if isinstance(model, str):
        return model
    kind = type(innermost(model))
    names = (name for name, entry in registrations().items() if entry.factory is kind)
    return next(names, kind.__name__)


def _seed(model: Any, seed: int | None) -> None:
    """Seed each unseeded part, such as a Pipeline's steps, to keep it off the global generator."""
    inner = innermost(model)
    # Our wrappers seed their own copies of what they hold, which may be a user's fitted model.
    held = {id(part) for part in parts(inner)[1:]} if isinstance(inner, BaseQuantileModel) else ()
    for part in parts(model):
        is_unseeded = hasattr(part, "fit") and getattr(part, "random_state", 0) is None
        if is_unseeded and id(part) not in held:
            part.random_state = seed
