"""Quantile levels: checking them, matching them, and pairing them into intervals."""

from typing import Any

import numpy as np

from qmodels.errors import InputError

DEFAULT_LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
MAX_LEVELS = 10_000
# Wide enough for levels that passed through float32.
TOLERANCE = 1e-7


def check_levels(levels: Any, name: str = "quantiles") -> np.ndarray:
    """The levels as a 1-D array in the order given, each strictly between 0 and 1."""
    try:
        checked = np.array(levels, dtype=np.float64, ndmin=1)
    except TypeError, ValueError:
        raise InputError(f"{name}={levels!r} must be numbers such as 0.05 and 0.95.") from None
    if checked.ndim != 1 or len(checked) == 0:
        raise InputError(f"{name} must be a flat list with at least one level, such as [0.5].")
    if len(checked) > MAX_LEVELS:
        raise InputError(
            f"{name} has {len(checked):,} levels, and the limit is {MAX_LEVELS:,}. Ask for fewer, "
            "or use predict_cdf or sample for a whole distribution."
        )
    for level in checked[~((checked > 0) & (checked < 1))]:
        remedy = f" For {level:g}%, write {level / 100:g}." if 1 < level < 100 else ""
        raise InputError(f"{name} has {level:g}, which is not strictly between 0 and 1.{remedy}")
    return checked


def check_distinct_levels(quantiles: Any) -> np.ndarray:
    """The levels in the order given. A repeated one would count twice in the mean loss."""
    levels = check_levels(quantiles).round(15)
    rising = np.sort(levels)
    for repeated in rising[1:][np.diff(rising) <= TOLERANCE]:
        raise InputError(f"quantiles has {repeated:g} twice. Give each level once.")
    return levels


def level_grid(levels: np.ndarray) -> np.ndarray:
    """The distinct levels in rising order, with the median among them."""
    grid = np.sort(np.append(levels, 0.5))
    # Rounding turns arange's 0.15000000000000002 into the 0.15 that people index by.
    return grid[np.diff(grid, prepend=-1) > TOLERANCE].round(15)


def find_levels(wanted: Any, grid: np.ndarray) -> np.ndarray:
    """The position in `grid` of each wanted level, or -1."""
    order = np.argsort(grid, kind="stable")
    rising = grid[order]
    nearest = order[np.searchsorted((rising[1:] + rising[:-1]) / 2, wanted)]
    return np.where(np.abs(grid[nearest] - wanted) <= TOLERANCE, nearest, -1)


def interval_levels(coverage: float) -> np.ndarray:
    """The two levels that bound the central interval."""
    (share,) = check_levels(coverage, "coverage")
    return np.array([1 - share, 1 + share]) / 2


def central_intervals(levels: np.ndarray) -> dict[float, tuple[int, int]]:
    """Each central interval that the levels form, narrowest first, with its bounds' positions."""
    partners = find_levels(1 - levels, levels)
    return {
        round(float(1 - 2 * levels[lower]), 6): (int(lower), int(partners[lower]))
        for lower in np.argsort(-levels)
        if levels[lower] < 0.5 - TOLERANCE and partners[lower] >= 0
    }


def level_name(level: float) -> str:
    """The name of a column of predictions, such as q0.05."""
    return f"q{np.format_float_positional(level, precision=12)}"


def format_levels(levels: np.ndarray) -> str:
    shown = [f"{level:g}" for level in levels]
    return "[" + ", ".join(shown if len(shown) <= 100 else [*shown[:3], "...", *shown[-3:]]) + "]"
