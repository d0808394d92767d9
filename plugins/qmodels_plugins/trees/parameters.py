"""Reading the tree models' less simple parameters."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from qmodels import InputError

_RULES: dict[str | None, Any] = {"sqrt": np.sqrt, "log2": np.log2, None: float}


def count_features(max_features: Any, n_features: int) -> int | None:
    """How many features each split tries, or None to leave it to the forest."""
    if max_features == "auto":
        return None
    if max_features in tuple(_RULES):
        return max(1, int(_RULES[max_features](n_features)))
    if isinstance(max_features, Integral) and int(max_features) >= 1:
        return int(max_features)
    if isinstance(max_features, Real) and 0 < float(max_features) <= 1:
        return max(1, int(float(max_features) * n_features + 1e-9))
    raise InputError(
        f"max_features={max_features!r} must be a count, a share from 0 to 1, "
        '"sqrt", "log2", "auto" or None.'
    )


def read_directions(monotone: Mapping[Hashable, int] | None, columns: Sequence[Any]) -> np.ndarray:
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
