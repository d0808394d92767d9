"""Words, plots and the HTML page: presentation only.

Each plot takes a diagnostic's table and, optionally, matplotlib axes, and returns the axes.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qmodels.report.plots import *  # noqa: F403

__all__ = [  # noqa: F405
    "plot_breaches",
    "plot_calibration_by_level",
    "plot_coverage",
    "plot_coverage_by_interval",
    "plot_decomposition",
    "plot_differences",
    "plot_importance",
    "plot_loss_by_time",
    "plot_rank_histogram",
    "plot_rolling_breach_rate",
]


def __getattr__(name: str) -> Any:
    # The terminal needs this package's words, and should not wait for matplotlib.
    if name not in __all__:
        raise AttributeError(f"module 'qmodels.report' has no attribute {name!r}")
    return getattr(import_module("qmodels.report.plots"), name)
