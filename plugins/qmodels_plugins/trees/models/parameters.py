"""Reading the parameters that take several forms."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from qmodels import InputError

_RULES: dict[str | None, Any] = {"sqrt": np.sqrt, "log2": np.log2, None: float}


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs={n_jobs!r} must be a number of threads, or -1 for all.")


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
