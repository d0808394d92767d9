"""Checks of a model's own parameters, with messages that say what would do."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from inspect import signature
from numbers import Integral, Real
from typing import Any

import numpy as np

from qmodels.data.columns import Column
from qmodels.errors import InputError


def check_number(name: str, value: Any, minimum: float, *, whole: bool = False) -> None:
    """Refuse anything but a finite number of at least `minimum`."""
    number: Any = value if isinstance(value, Integral if whole else Real) else float("nan")
    if not minimum <= number < float("inf"):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name}={value!r} must be {kind} of at least {minimum:g}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in choices:
        raise InputError(f"{name}={value!r} must be one of {', '.join(map(repr, choices))}.")


def read_directions(
    monotone: Mapping[Hashable, int] | None, columns: Sequence[Column]
) -> np.ndarray:
    """For each feature of the schema's `columns`, 1 or -1 if it is monotone, else 0."""
    if not isinstance(monotone, Mapping | None):
        raise InputError(f'monotone={monotone!r} must map columns to 1 or -1, as {{"area": 1}}.')
    wanted = dict(monotone or {})
    directions: list[int] = []
    for column in columns:
        direction = wanted.pop(column.name, 0)
        if direction not in (-1, 0, 1):
            raise InputError(f"monotone gives {column.name!r} {direction!r}. Use 1, -1 or 0.")
        if direction and column.features[0].categories:
            raise InputError(f"monotone column {column.name!r} has no order. Make it numeric.")
        if direction and len(column.features) > 1:
            raise InputError(
                f"monotone column {column.name!r} holds dates, whose seasons rise and fall. "
                "Give the model the days elapsed as a number, and make that monotone."
            )
        directions += [direction] * len(column.features)
    if wanted:
        names = [column.name for column in columns]
        raise InputError(f"monotone names {next(iter(wanted))!r}, which is not among {names[:20]}.")
    return np.array(directions, dtype=np.float64)


def constructor_arguments(model: Any) -> dict[str, Any]:
    """The parameters that a model keeps under their own names, with or without `get_params`."""
    names = signature(type(model)).parameters
    return {name: value for name, value in vars(model).items() if name in names}
