"""One object as named values, and back."""

from dataclasses import fields, is_dataclass
from inspect import isfunction, ismethod
from typing import Any

from qmodels.data.encoding import MatrixEncoder
from qmodels.model.parameters import constructor_arguments
from qmodels.storage import scikit_learn

State = dict[str, Any]


def take_apart(value: Any) -> dict[str, State] | None:
    """Its "state", and a model's "parameters" if it has the pair. None if some state is hidden."""
    kind: Any = type(value)
    if scikit_learn.owns(kind):
        return {"state": scikit_learn.export_state(value)}
    if _is_named_tuple(kind):
        return {"state": value._asdict()}
    if hasattr(kind, "export_state"):
        parameters = {"parameters": constructor_arguments(value)} if hasattr(kind, "fit") else {}
        return parameters | {"state": value.export_state()}
    if kind.__new__ is not object.__new__:  # It is a built-in type, with state outside its dict.
        return None
    attributes: Any = object.__getstate__(value) or {}
    if isinstance(attributes, tuple):  # It has slots.
        attributes = (attributes[0] or {}) | attributes[1]
    return {"state": attributes}


def put_together(kind: Any, state: State, parameters: State | None = None) -> Any:
    if _is_named_tuple(kind):
        return kind(**state)
    for name in state:
        hidden = getattr(kind, name, None)
        # A value that hid a method could switch off one of its checks.
        if name.startswith("__") or isfunction(hidden) or ismethod(hidden):
            raise ValueError(f"{kind.__name__}.{name} is not an attribute that can be restored")
    if scikit_learn.owns(kind):
        return scikit_learn.restore(kind, state)
    if hasattr(kind, "restore_state"):
        value = kind(**parameters or {}) if hasattr(kind, "fit") else object.__new__(kind)
        value.restore_state(state)
        return value
    value = object.__new__(kind)
    for name, attribute in state.items():
        object.__setattr__(value, name, attribute)  # Frozen dataclasses allow no other way.
    for field in fields(kind) if is_dataclass(kind) else ():
        if field.init and not hasattr(value, field.name):
            raise ValueError(f"{kind.__name__} lacks {field.name}")
    # A trial would not notice a column that no part writes, and that holds stale memory.
    is_encoder = kind is MatrixEncoder and "parts" in state
    if is_encoder and [name for part in value.parts for name in part.names] != value.names:
        raise ValueError("an encoder's parts do not make up its columns")
    return value


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")
