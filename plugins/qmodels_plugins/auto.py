"""The blend lives in the core, beside the other wrappers. This gives it its name."""

from qmodels import AutoQuantiles, hookimpl


@hookimpl
def qmodels_models() -> dict[str, type]:
    return {"auto": AutoQuantiles}
