"""Plots of where the loss comes from, and of how models differ in it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from qmodels.report.canvas import axes_or_new, name_rows, percent_tick, plot_line, space_ticks
from qmodels.report.looks import DEFAULT_LOOK, INK, Look, assign_looks

MAX_FEATURES = 10
# Shorter times are the clock's noise, and would stretch the axis over empty decades.
SHORTEST_SECONDS = 0.001


def plot_differences(
    table: pd.DataFrame, ax: Axes | None = None, *, looks: Mapping[str, Look] | None = None
) -> Axes:
    """Each model's loss less the leader's, with its interval, from `loss_differences`."""
    ax, looks = axes_or_new(ax), looks or assign_looks(table.index)
    for height, (name, row) in enumerate(table.iterrows()):
        if np.isfinite(row["high"]):
            plot_line(ax, [row["low"], row["high"]], [height] * 2, looks[name], marker="|")
        plot_line(ax, row["difference"], height, looks[name], markersize=6)
    ax.axvline(0, color=INK, linestyle="--", linewidth=0.8)
    name_rows(ax, table.index)
    ax.set_xlabel("Pinball loss above the leader's")
    return ax


def plot_loss_against_seconds(board: pd.DataFrame, ax: Axes, *, looks: Mapping[str, Look]) -> Axes:
    """A leaderboard's loss against the time to fit and predict."""
    seconds = (board["fit_seconds"] + board["predict_seconds"]).clip(lower=SHORTEST_SECONDS)
    for name, loss in board["pinball"].items():
        plot_line(ax, seconds[name], loss, looks[name], markersize=7)
    ax.set(xscale="log", xlim=(seconds.min() / 3.5, seconds.max() * 3.5))
    ax.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    ax.xaxis.set_ticks([], minor=True)
    ax.set(xlabel="Seconds to fit and predict one fold", ylabel="Pinball loss")
    return ax


def plot_loss_by_level(losses: pd.Series, ax: Axes, *, look: Look) -> Axes:
    plot_line(ax, losses.index, losses, look)
    ax.update_datalim([(0, 0)])
    ax.set(xlim=(0, 1), xlabel="Quantile level", ylabel="Pinball loss")
    return ax


def plot_loss_by_time(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """The loss in each period, from `loss_by_time`."""
    ax = axes_or_new(ax)
    plot_line(ax, table["place"], table["pinball"], look, markersize=3)
    space_ticks(ax, is_date=table["place"].dtype.kind == "M")
    ax.set(xlabel="time", ylabel="Pinball loss")
    return ax


def plot_decomposition(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """The loss and its three parts by level, from `decompose_loss`."""
    ax = axes_or_new(ax)
    for part, dashes in zip(table.columns, ("-", ":", "--", "-."), strict=True):
        ax.plot(table.index, table[part], dashes, color=look.colour, marker=".", label=part)
    ax.legend(frameon=False, fontsize=8)
    ax.set(xlim=(0, 1), ylim=(0, None), xlabel="Quantile level", ylabel="Pinball loss")
    return ax


def plot_importance(
    table: pd.DataFrame, ax: Axes | None = None, *, look: Look = DEFAULT_LOOK
) -> Axes:
    """The features that matter most to the median or the width, from `permutation_importance`."""
    ax = axes_or_new(ax)
    best_ranks = table[["median", "width"]].rank(ascending=False).min(axis=1)
    shown = table[best_ranks.rank(method="first") <= MAX_FEATURES]
    for column, title, offset, alpha in (
        ("median", "Rise in the median's error", -0.2, 0.9),
        ("width", "Change in the width", 0.2, 0.35),
    ):
        if shown[column].notna().all():
            heights, errors = np.arange(len(shown)) + offset, shown[f"{column}_error"]
            ax.barh(heights, shown[column], 0.4, label=title, color=look.colour, alpha=alpha)
            ax.hlines(heights, shown[column] - errors, shown[column] + errors, color=INK, lw=0.8)
    name_rows(ax, shown.index)
    ax.xaxis.set_major_formatter(percent_tick)
    ax.set_xlabel("Effect of shuffling the feature")
    ax.legend(frameon=False, fontsize=8, loc="lower right")
    return ax
