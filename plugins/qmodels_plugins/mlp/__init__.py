"""An ensemble of multi-output networks on the pinball loss."""

from qmodels import hookimpl
from qmodels_plugins.mlp.model import QuantileNetwork

__all__ = ["QuantileNetwork"]


@hookimpl
def qmodels_models() -> dict[str, type]:
    return {"mlp": QuantileNetwork}
