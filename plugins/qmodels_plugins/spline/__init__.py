"""Additive smooth quantile curves."""

from qmodels import hookimpl
from qmodels_plugins.spline.model import SplineQuantiles

__all__ = ["SplineQuantiles"]


@hookimpl
def qmodels_models() -> dict[str, type]:
    return {"spline": SplineQuantiles}
