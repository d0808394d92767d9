"""Plots of the diagnostics' tables. Each takes axes and returns them."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes

from qmodels.report.canvas import INK, Look, label
from qmodels.report.summary import VISIBLE_LIFT, percent


def plot_calibration(
    axes: Axes, tables: Mapping[str, pd.DataFrame], looks: Mapping[str, Look]
) -> Axes:
    """Nominal against actual coverage, from each model's `coverage_by_interval`."""
    _plot_against_nominal(axes, tables, looks, "tie_aware_coverage")
    ends = axes.get_xlim()
    axes.plot(ends, ends, color=INK, linestyle="--", linewidth=0.8, zorder=1)
    axes.yaxis.set_major_formatter(_percent_tick)
    axes.set(xlim=ends, ylabel="Actual coverage")
    return axes


def plot_widths(axes: Axes, tables: Mapping[str, pd.DataFrame], looks: Mapping[str, Look]) -> Axes:
    """The mean width of each interval, from each model's `coverage_by_interval`."""
    _plot_against_nominal(axes, tables, looks, "width")
    axes.set(ylim=(0, None), ylabel="Mean width")
    return axes


def plot_loss_by_level(axes: Axes, losses: pd.DataFrame, looks: Mapping[str, Look]) -> Axes:
    """The pinball loss from a table with a row for each level and a column for each model."""
    for name in reversed(losses.columns):
        _plot_model(axes, losses.index, losses[name], looks[name])
    axes.set(xlim=(0, 1), ylim=(0, None), xlabel="Quantile level", ylabel="Pinball loss")
    return axes


def plot_coverage_by_prediction(
    axes: Axes, table: pd.DataFrame, look: Look, target: str, floor: float
) -> Axes:
    """A `coverage_by_prediction` table, on an axis that goes down to `floor`."""
    nominal = table["nominal"].iloc[0]
    axes.axhline(nominal, color=INK, linestyle="--", linewidth=0.8)
    axes.vlines(table["prediction"], table["low"], table["high"], color=look.colour, alpha=0.6)
    _plot_model(axes, table["prediction"], table["tie_aware_coverage"], look)
    tied = table[table["coverage"] - table["tie_aware_coverage"] > VISIBLE_LIFT]
    axes.plot(tied["prediction"], tied["coverage"], "o", color=look.colour, fillstyle="none")
    axes.yaxis.set_major_formatter(_percent_tick)
    axes.locator_params(axis="x", nbins=5)
    axes.set(
        ylim=(floor - 0.02, 1.005),
        xlabel=f"Predicted {label(target)}",
        ylabel=f"Coverage of the {percent(nominal)} interval",
    )
    return axes


def _plot_against_nominal(
    axes: Axes, tables: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], column: str
) -> None:
    # The best model is drawn last, on top.
    for name in reversed(list(tables)):
        _plot_model(axes, tables[name]["nominal"], tables[name][column], looks[name])
    axes.xaxis.set_major_formatter(_percent_tick)
    axes.set_xlabel("Nominal coverage")


def _percent_tick(share: float, _position: float) -> str:
    return percent(share)


def _plot_model(axes: Axes, x: pd.Series | pd.Index, y: pd.Series, look: Look) -> None:
    axes.plot(x, y, color=look.colour, marker=look.marker, markersize=4, linewidth=1.3)
