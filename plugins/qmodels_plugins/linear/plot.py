"""The plot of each coefficient against the level."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

PANELS_ACROSS = 3
BLUE, RED = "#2166ac", "#b2182b"


def plot_coefficients(summary: pd.DataFrame, least_squares: pd.Series, confidence: float) -> Figure:
    """A panel for each term of `least_squares`."""
    n_across = min(len(least_squares), PANELS_ACROSS)
    n_down = -(-len(least_squares) // n_across)
    size = (max(3.6 * n_across, 5.5), 2.6 * n_down + 0.5)
    figure = plt.figure(figsize=size, layout="constrained")
    for position, (term, mean_effect) in enumerate(least_squares.items(), 1):
        rows = summary.xs(term, level="term").sort_index()
        panel = figure.add_subplot(n_down, n_across, position)
        panel.plot(rows["coef"], ".-", color=BLUE, label="Quantile regression")
        band = rows.index, rows["lower"], rows["upper"]
        panel.fill_between(*band, color=BLUE, alpha=0.2, lw=0, label=f"{100 * confidence:g}% band")
        panel.axhline(mean_effect, color=RED, linestyle="--", lw=1, label="Least squares")
        low, high = panel.get_ylim()
        if low < 0 < high:
            panel.axhline(0, color="0.5", lw=0.6, zorder=0)
        panel.set(xlabel="Level", xlim=(0, 1))
        panel.set_title(str(term), fontsize="medium", parse_math=False)
        panel.spines[["top", "right"]].set_visible(False)
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=3, frameon=False)
    return figure
