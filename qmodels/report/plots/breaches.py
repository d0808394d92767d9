"""Plots of the one-sided backtests."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from qmodels.evaluation.diagnostics.breaches import breach_side
from qmodels.report.canvas import axes_or_new, percent_tick, plot_reference, space_ticks
from qmodels.report.looks import DEFAULT_LOOK, INK, Look

MAX_STEPS = 200


def plot_breaches(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """Breaches over those expected at each level, with the verdict, from `backtest_breaches`."""
    ax, heights = axes_or_new(ax), np.arange(len(table))
    bars = ax.barh(heights, table["breaches"] / table["expected"], color=look.colour, alpha=0.6)
    ax.bar_label(bars, table["verdict"].tolist(), padding=3, fontsize=8)
    ax.axvline(1, color=INK, linestyle="--", linewidth=0.8)
    ax.set_yticks(heights, [f"{row.side} {row.level:g}" for row in table.itertuples()])
    ax.margins(x=0.5)
    ax.set(xlim=(0, None), xlabel="Breaches, over those expected")
    return ax


def plot_rolling_breach_rate(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK, dashes: str = "-"
) -> Axes:
    """A `rolling_breach_rate` against its nominal rate. Long series keep their peaks and dips."""
    ax = axes_or_new(ax)
    rates = table["rate"].groupby(np.arange(len(table)) * MAX_STEPS // len(table))
    shown = table.loc[np.union1d(rates.idxmin(), rates.idxmax())]
    level = table["level"].iloc[0]
    name = f"{breach_side(level)} {level:g}"
    ax.plot(shown["time"], shown["rate"], dashes, color=look.colour, linewidth=1.1, label=name)
    plot_reference(ax, table["nominal"].iloc[0])
    space_ticks(ax, is_date=table["time"].dtype.kind == "M")
    ax.yaxis.set_major_formatter(percent_tick)
    ax.set_ylim(0, 1.25 * ax.dataLim.ymax)
    ax.set(xlabel="time", ylabel=f"Breaches in the last {table['window'].iloc[0]:,}")
    return ax
