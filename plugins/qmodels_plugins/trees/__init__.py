"""Forests and boosting on one histogram tree engine."""

from qmodels import hookimpl
from qmodels_plugins.trees.models import BoostedQuantiles, QuantileForest, ResidualForest

__all__ = ["BoostedQuantiles", "QuantileForest", "ResidualForest"]


@hookimpl
def qmodels_models() -> dict[str, type]:
    return {
        "forest": QuantileForest,
        "forest-residual": ResidualForest,
        "boosting": BoostedQuantiles,
    }
