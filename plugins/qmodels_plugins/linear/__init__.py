"""Exact linear quantile regression."""

from qmodels import hookimpl
from qmodels_plugins.linear.model import LinearQuantiles

__all__ = ["LinearQuantiles"]


@hookimpl
def qmodels_models() -> dict[str, type]:
    return {"linear": LinearQuantiles}
