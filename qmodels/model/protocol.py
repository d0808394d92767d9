"""The two methods that make a quantile model."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np


@runtime_checkable
class QuantileModel(Protocol):
    """Anything with these two methods can be compared and registered as a plugin."""

    def fit(self, X: Any, y: Any) -> Any:
        """Learn from a table and a numeric target."""

    def predict_quantiles(self, X: Any, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """An array with a row for each row of X and a column for each level, in the order asked."""


def call_if_present(model: Any, method: str) -> Any:
    """Call one of the optional methods, such as `warm_up`. A model without it gives None."""
    return getattr(model, method)() if hasattr(model, method) else None
