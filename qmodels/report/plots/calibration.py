"""Plots of whether quantiles and intervals hold the shares that they should."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from qmodels.evaluation.diagnostics.bins import MAX_CATEGORIES
from qmodels.report.canvas import (
    axes_or_new,
    label,
    percent_tick,
    plot_line,
    plot_reference,
    space_ticks,
)
from qmodels.report.looks import DEFAULT_LOOK, INK, Look
from qmodels.report.wording import VISIBLE_LIFT, percent

MIN_CURVE_BINS = 4


def plot_calibration_by_level(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """How far the share under each quantile is from its level, from `calibration_by_level`."""
    ax, levels = axes_or_new(ax), table["level"]
    plot_reference(ax, 0)
    low, high = table["low"] - levels, table["high"] - levels
    ax.fill_between(levels, low, high, color=look.colour, alpha=0.2, linewidth=0)
    plot_line(ax, levels, table["share"] - levels, look)
    _ring(ax, levels[table["flagged"]], (table["share"] - levels)[table["flagged"]])
    ax.yaxis.set_major_formatter(percent_tick)
    ax.set(xlim=(0, 1), xlabel="Quantile level", ylabel="Share below, less the level")
    return ax


def plot_rank_histogram(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """A `rank_histogram`: flat if calibrated, a U if too narrow, a hump if too wide."""
    ax = axes_or_new(ax)
    ax.stairs(table["density"], [0, *table["to_level"]], fill=True, color=look.colour, alpha=0.6)
    plot_reference(ax, 1)
    ax.set_ylim(0, max(2, 1.05 * table["density"].max()))
    ax.set(xlim=(0, 1), xlabel="Level of the truth", ylabel="Rows, over those expected")
    return ax


def plot_coverage_by_interval(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """Nominal against actual coverage, from `coverage_by_interval`."""
    ax = axes_or_new(ax)
    ax.plot(table["nominal"], table["nominal"], color=INK, linestyle="--", linewidth=0.8, zorder=1)
    plot_line(ax, table["nominal"], table["tie_aware_coverage"], look)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(percent_tick)
    ax.set(xlabel="Nominal coverage", ylabel="Actual coverage")
    return ax


def plot_widths(table: pd.DataFrame, ax: Axes, *, look: Look) -> Axes:
    """The mean width of each interval, from `coverage_by_interval`."""
    plot_line(ax, table["nominal"], table["width"], look)
    ax.update_datalim([(table["nominal"].iloc[0], 0)])
    ax.xaxis.set_major_formatter(percent_tick)
    ax.set(xlabel="Nominal coverage", ylabel="Mean width")
    return ax


def plot_coverage(
    table: pd.DataFrame,
    ax: Axes | None = None,
    *,
    look: Look = DEFAULT_LOOK,
    floor: float | None = None,
) -> Axes:
    """Coverage by prediction, feature, group or time. Rings mark the flagged bins.

    Of very many categories, the least covered are drawn. The axis goes down to at least `floor`.
    """
    ax = axes_or_new(ax)
    if table.empty:
        return ax
    name, nominal = table["by"].iloc[0], table["nominal"].iloc[0]
    if table["place"].isna().any() or len(table) < MIN_CURVE_BINS:
        if len(table) > MAX_CATEGORIES + 1:
            name += f": the {MAX_CATEGORIES} least covered of {len(table):,}"
            table = table.nsmallest(MAX_CATEGORIES, "high")
        table = _plot_categories(ax, table, look)
    else:
        table = table.infer_objects()
        plot_line(ax, table["place"], table["tie_aware_coverage"], look)
        space_ticks(ax, is_date=table["place"].dtype.kind == "M")
    plot_reference(ax, nominal)
    ax.vlines(table["place"], table["low"], table["high"], color=look.colour, alpha=0.6)
    tied = table[table["coverage"] - table["tie_aware_coverage"] > VISIBLE_LIFT]
    ax.plot(tied["place"], tied["coverage"], "_", color=look.colour, markersize=8)
    flagged = table[table["flagged"]]
    _ring(ax, flagged["place"], flagged["tie_aware_coverage"])
    lowest = min(table["low"].min(), nominal, 1 if floor is None else floor)
    ax.yaxis.set_major_formatter(percent_tick)
    ax.set(ylim=(lowest - 0.02, 1.01), ylabel=f"Coverage (nominal {percent(nominal)})")
    ax.set_xlabel(label(name, 48))
    return ax


def _plot_categories(ax: Axes, table: pd.DataFrame, look: Look) -> pd.DataFrame:
    """The table with the places at which its rows were drawn."""
    table = table.assign(place=np.arange(len(table)))
    plot_line(ax, table["place"], table["tie_aware_coverage"], look, linestyle="none")
    if len(table) * table["bin"].str.len().max() <= 48:
        ax.set_xticks(table["place"], [label(name) for name in table["bin"]], fontsize=8)
    else:
        names = [label(name, 12) for name in table["bin"]]
        ax.set_xticks(table["place"], names, fontsize=7, rotation=90)
    ax.grid(False, axis="x")
    return table


def _ring(ax: Axes, x: pd.Series, y: pd.Series) -> None:
    ax.plot(x, y, "o", color=INK, fillstyle="none", markersize=9, markeredgewidth=0.9)
