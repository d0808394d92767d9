"""Plots of the quantiles themselves: along a feature, and through time."""

import pandas as pd
from matplotlib.axes import Axes

from qmodels.errors import InputError
from qmodels.evaluation.diagnostics.breaches import breach_side
from qmodels.evaluation.diagnostics.curves import OBSERVED
from qmodels.model.levels import central_intervals
from qmodels.report.canvas import axes_or_new, label, space_ticks
from qmodels.report.looks import ALARM, DEFAULT_LOOK, INK, Look
from qmodels.report.wording import percent


def plot_centiles(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """A labelled curve for each level of a `centile_table` in which one feature varies."""
    if table.index.nlevels > 1:
        raise InputError(
            f"The table varies by {list(table.index.names)}, and a chart has room for one. "
            f"Pick the rest, as in table.loc[{table.index[0][0]!r}]."
        )
    ax, table = axes_or_new(ax), table.sort_index()
    _shade_intervals(ax, table, look)
    for level, curve in table.items():
        ax.plot(curve.index, curve, color=look.colour, linewidth=2 if level == 0.5 else 0.9)
        end = (curve.index[-1], curve.iloc[-1])
        ax.annotate(percent(level), end, (3, 0), textcoords="offset points", va="center", size=8)
    ax.margins(x=0.09)
    ax.set_xlabel(label(str(table.index.name)))
    return ax


def plot_timeline(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """The quantiles and the truth of a `timeline`, or of some of its rows and levels.

    Crosses mark breaches of the outermost level on each side of the median.
    """
    ax, observed = axes_or_new(ax), table[OBSERVED]
    quantiles = table.drop(columns=OBSERVED).sort_index(axis=1)
    _shade_intervals(ax, quantiles, look)
    ax.plot(table.index, quantiles, color=look.colour, linewidth=0.8)
    ax.plot(table.index, observed, ".", color=INK, markersize=2.5, alpha=0.7, label=OBSERVED)
    low, high = quantiles.columns[[0, -1]]
    sides = [(low, observed < table[low])] * (low < 0.5)
    sides += [(high, observed > table[high])] * (high > 0.5)
    for level, is_breach in sides:
        name, marker = f"{breach_side(level)} {level:g}", "x" if level > 0.5 else "+"
        ax.plot(observed[is_breach], marker, color=ALARM, markersize=5, label=name)
    ax.legend(frameon=False, fontsize=8, ncols=3, loc="upper right")
    space_ticks(ax, is_date=table.index.dtype.kind == "M")
    ax.margins(x=0, y=0.1)
    ax.set_xlabel("time")
    return ax


def _shade_intervals(ax: Axes, quantiles: pd.DataFrame, look: Look) -> None:
    for ends in central_intervals(quantiles.columns.to_numpy(float)).values():
        lower, upper = (quantiles.iloc[:, end] for end in ends)
        ax.fill_between(quantiles.index, lower, upper, color=look.colour, alpha=0.12, linewidth=0)
