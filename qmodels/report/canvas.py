"""The style that all plots share, and their way into the page."""

import re
import warnings
from base64 import b64encode
from collections.abc import Callable, Sequence
from io import StringIO
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from qmodels.report.looks import GREY, INK, Look
from qmodels.report.wording import percent

STYLE = {
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 6),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titley": 1.0,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "grid.color": "#e9edf1",
    # The browser draws the text, so it shows scripts that matplotlib's own font lacks.
    "svg.fonttype": "none",
    "svg.hashsalt": "qmodels",
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
}
_TAG = re.compile(r"<[^>]*>\s*(?=<)")
_FINE_DIGITS = re.compile(r"(?<=\.\d\d)\d+|(?<=\s)\s+")


def label(text: str, limit: int = 36) -> str:
    """A user's text, short enough for an axis and free of characters that SVG forbids."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    short = printable if len(printable) <= limit else printable[: limit - 1] + "…"
    # A name such as "cost in $ or US$" is not mathematics.
    return short.replace("$", r"\$")


def image(plot: Callable[..., Axes], *arguments: Any, **options: Any) -> str:
    """`plot(*arguments, ax=..., **options)` as the address of an image that holds its own SVG."""
    svg = StringIO()
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(4.4, 3.3))
        axes = plot(*arguments, ax=figure.add_axes((0.185, 0.17, 0.785, 0.77)), **options)
        _lay_out(axes, figure)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    # A hundredth of a point is fine enough, and the page is a third smaller.
    compact = _TAG.sub(lambda tag: _FINE_DIGITS.sub("", tag[0].rstrip()), svg.getvalue())
    return "data:image/svg+xml;base64," + b64encode(compact.encode()).decode()


def _lay_out(axes: Axes, figure: Figure) -> None:
    """Fixed margins and labels: a layout engine would measure every tick several times."""
    has_names_down_the_side = not axes.get_ylabel()
    has_names_on_end = axes.xaxis.majorTicks[0].label1.get_rotation() != 0
    left, bottom = 0.3 if has_names_down_the_side else 0.185, 0.32 if has_names_on_end else 0.17
    axes.set_position((left, bottom, 0.97 - left, 0.94 - bottom))
    axes.xaxis.set_label_coords((left + 0.97) / 2, 0.075, figure.transFigure)
    axes.yaxis.set_label_coords(0.045, (bottom + 0.94) / 2, figure.transFigure)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Importing it picks a screen, which a page never needs.

    return pyplot.subplots(layout="constrained")[1]


def plot_line(ax: Axes, x: Any, y: Any, look: Look, **options: Any) -> None:
    shape: dict[str, Any] = {"marker": look.marker, "markersize": 4, "linewidth": 1.3} | options
    ax.plot(x, y, color=look.colour, **shape)


def plot_reference(ax: Axes, height: float) -> None:
    ax.axhline(height, color=INK, linestyle="--", linewidth=0.8)


def name_rows(ax: Axes, names: Sequence[Any]) -> None:
    """Label the heights 0, 1, 2 and so on, from the top down."""
    ax.set_yticks(range(len(names)), [label(str(name), 16) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(False, axis="y")
    ax.locator_params(axis="x", nbins=5)


def space_ticks(ax: Axes, *, is_date: bool) -> None:
    if is_date:
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=5)


def percent_tick(share: float, _position: float) -> str:
    return percent(round(share, 9) + 0.0)
