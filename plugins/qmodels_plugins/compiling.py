"""How the built-in models compile their loops."""

from collections.abc import Callable
from typing import Any

import numba


def compiler(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that compiles on first use, for threads, and keeps the result on disk."""

    def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # No folder is writable, so each process compiles anew.
            return numba.njit(nogil=True, **options)(function)

    return kernel


#: For finite inputs, whose sums may be reordered into vector lanes.
finite_kernel = compiler(error_model="numpy", fastmath=True)
