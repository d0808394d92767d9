"""Numbers and lists as people write them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

# The least coverage that rows on a bound must add for it to be worth a remark.
VISIBLE_LIFT = 0.02


def amounts(values: pd.Series, like: pd.Series | None = None) -> list[str]:
    """Figures in the target's units, all to the same decimal place so that they line up."""
    sizes = (values if like is None else like).abs()
    smallest, largest = sizes[sizes != 0].min(), sizes.max()
    if not 1e-3 <= smallest <= largest < 1e8:
        return [f"{value:.3g}" for value in values]
    decimals = max(0, 3 - int(np.floor(np.log10(smallest))))
    return [f"{value:,.{min(decimals, 5)}f}" for value in values]


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def rough_percent(share: float) -> str:
    """To two significant digits."""
    return percent(float(f"{share:.2g}"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], conjunction: str = "or") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {conjunction} {names[-1]}"
