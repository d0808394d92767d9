"""Words, plots and the HTML page: presentation only.

Each plot takes a diagnostic's table and, optionally, matplotlib axes, and returns the axes.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qmodels.report.plots import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # The terminal needs this package's words, and should not wait for matplotlib.
    if name.startswith("plot_") or name in ("STYLE", "__all__"):
        return getattr(import_module("qmodels.report.plots"), name)
    raise AttributeError(f"module 'qmodels.report' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
