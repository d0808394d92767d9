"""The models of a comparison: what each is called, and a fresh copy set to the shared levels."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qmodels.combine.copies import fresh_copy, label_each, natural_label
from qmodels.errors import InputError, unknown_name
from qmodels.model.protocol import QuantileModel, call_if_present
from qmodels.model.wrappers import innermost
from qmodels.registry import available_models, registrations

BASELINE = "constant"


def label_models(models: Any) -> dict[str, Any]:
    """Each registered name or instance under a label of its own, the baseline first."""
    if models is None:
        models = [name for name in available_models() if _is_compared_by_default(name)]
    elif isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable):
        models = [models]
    labelled = label_each(models)
    if natural_label(labelled.get(BASELINE, BASELINE)) != BASELINE:
        raise InputError(f"The label {BASELINE!r} is the baseline's. Choose another.")
    for model in labelled.values():
        if isinstance(model, str) and model not in registrations():
            raise unknown_name("model", model, available_models())
        if isinstance(model, type):
            raise InputError(f"models has a class. Pass an instance: {model.__name__}().")
    return {BASELINE: BASELINE} | labelled


def prepare(model: Any, levels: np.ndarray, random_state: int | None) -> Any:
    """A `fresh_copy` of a model, or the error that says why it cannot be fitted here."""
    fresh = fresh_copy(model, levels, random_state)
    inner = innermost(fresh)
    if not isinstance(inner, QuantileModel):
        raise InputError(f"{type(inner).__name__} needs the methods fit and predict_quantiles.")
    call_if_present(inner, "check_available")
    return fresh


def _is_compared_by_default(name: str) -> bool:
    return getattr(registrations()[name].factory, "compared_by_default", True)
