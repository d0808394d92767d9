"""Forests and boosting on one histogram tree engine."""

from qmodels import hookimpl
from qmodels_plugins.trees.models.forest import QuantileForest
from qmodels_plugins.trees.models.located import BoostedQuantiles, ResidualForest

__all__ = ["BoostedQuantiles", "QuantileForest", "ResidualForest"]


@hookimpl
def qmodels_models() -> dict[str, type]:
    return {
        "forest": QuantileForest,
        "forest-residual": ResidualForest,
        "boosting": BoostedQuantiles,
    }
