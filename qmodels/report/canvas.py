"""The look that all plots share, and their way into the page."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable
from io import BytesIO
from itertools import cycle
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qmodels.evaluation.candidates import BASELINE

INK = "#1f2933"
GREY = "#7b8794"

# Okabe and Ito's palette, which stays distinct under colour blindness, less its faint yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288")
# Each marker with the character that stands for it in the page's legends.
_MARKERS = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"))
_STYLE = {
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 6),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "grid.color": "#e9edf1",
    # The browser draws the text, so it shows scripts that matplotlib's own font lacks.
    "svg.fonttype": "none",
    "svg.hashsalt": "qmodels",
    # A name such as "cost in $ or US$" is not mathematics.
    "text.parse_math": False,
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
}


class Look(NamedTuple):
    """How one model is marked in every plot and table."""

    colour: str
    marker: str
    symbol: str


def assign_looks(names: Iterable[str]) -> dict[str, Look]:
    others = zip(cycle(_COLOURS), cycle(_MARKERS))
    looks = (Look(colour, *marker) for colour, marker in others)
    return {name: Look(GREY, "x", "✕") if name == BASELINE else next(looks) for name in names}


def label(text: str, limit: int = 36) -> str:
    """A user's text, short enough for an axis and free of characters that SVG forbids."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return printable if len(printable) <= limit else printable[: limit - 1] + "…"


def image(plot: Callable[..., Axes], *arguments: Any) -> str:
    """`plot(axes, *arguments)` as the address of an image that holds its own SVG."""
    svg = BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(4.4, 3.3))
        # Fixed margins: a layout engine would draw every figure twice.
        plot(figure.add_axes((0.185, 0.17, 0.785, 0.77)), *arguments)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()
