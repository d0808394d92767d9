"""One colour and one marker for each model."""

from collections.abc import Iterable
from itertools import cycle
from typing import NamedTuple

from qmodels.evaluation.harness.candidates import BASELINE

INK = "#1f2933"
GREY = "#7b8794"
ALARM = "#c1121f"

# Okabe and Ito's palette, which stays distinct under colour blindness, less its faint yellow, and
# then two of Tol's.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")
# Each marker with the character that stands for it in the page's legends.
_MARKERS = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"))


class Look(NamedTuple):
    """How one model is marked in every plot and table."""

    colour: str
    marker: str = "o"
    symbol: str = "●"


DEFAULT_LOOK = Look(_COLOURS[0])


def assign_looks(names: Iterable[str]) -> dict[str, Look]:
    others = zip(cycle(_COLOURS), cycle(_MARKERS))
    looks = (Look(colour, *marker) for colour, marker in others)
    return {name: Look(GREY, "x", "✕") if name == BASELINE else next(looks) for name in names}
