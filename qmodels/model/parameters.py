"""Checks of a model's own parameters, with messages that say what would do."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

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
