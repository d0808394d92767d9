"""Plots of the diagnostics' tables."""

from qmodels.report.canvas import STYLE
from qmodels.report.plots.breaches import plot_breaches, plot_rolling_breach_rate
from qmodels.report.plots.calibration import (
    plot_calibration_by_level,
    plot_coverage,
    plot_coverage_by_interval,
    plot_rank_histogram,
)
from qmodels.report.plots.curves import plot_centiles, plot_timeline
from qmodels.report.plots.losses import (
    plot_decomposition,
    plot_differences,
    plot_importance,
    plot_loss_by_time,
)

__all__ = [
    "STYLE",
    "plot_breaches",
    "plot_calibration_by_level",
    "plot_centiles",
    "plot_coverage",
    "plot_coverage_by_interval",
    "plot_decomposition",
    "plot_differences",
    "plot_importance",
    "plot_loss_by_time",
    "plot_rank_histogram",
    "plot_rolling_breach_rate",
    "plot_timeline",
]
