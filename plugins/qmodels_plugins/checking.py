"""Checks on state that comes from a file. Compiled loops check no index and no shape."""

from typing import Any

import numpy as np

from qmodels import InputError


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def check_array(array: Any, name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """The array, if it has that kind of number and that shape. None allows any length."""
    require(
        isinstance(array, np.ndarray)
        and not np.ma.isMaskedArray(array)
        and np.issubdtype(array.dtype, dtype)
        and array.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)),
        f"{name} is not an array of {dtype.__name__} with the shape {shape}",
    )
    return array


def check_indices(indices: np.ndarray, name: str, count: int) -> None:
    is_inside = indices.size == 0 or (indices.min() >= 0 and indices.max() < count)
    require(is_inside, f"{name} has an index that is not below {count}")
