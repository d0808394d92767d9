"""A comparison in words and rounded figures, shared by the terminal and the page."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from qmodels.evaluation.candidates import BASELINE
from qmodels.evaluation.results import Results

VISIBLE_LIFT = 0.02


def amounts(values: pd.Series) -> list[str]:
    """Figures in the target's units, all to the same decimal place so that they line up."""
    smallest, largest = values[values != 0].abs().min(), values.abs().max()
    if not 1e-3 <= smallest <= largest < 1e8:
        return [f"{value:.3g}" for value in values]
    decimals = max(0, 3 - int(np.floor(np.log10(smallest))))
    return [f"{value:,.{min(decimals, 5)}f}" for value in values]


def _each(specification: str) -> Callable[[pd.Series], list[str]]:
    return lambda values: [format(value, specification) for value in values]


class Heading(NamedTuple):
    title: str
    write: Callable[[pd.Series], list[str]]
    is_brief: bool = False


HEADINGS = {
    "pinball": Heading("Pinball", amounts, is_brief=True),
    "skill": Heading("Skill", _each("z.1%"), is_brief=True),
    "coverage": Heading("Coverage", _each(".1%"), is_brief=True),
    "coverage_error": Heading("Coverage error", _each(".1%")),
    "width": Heading("Width", amounts, is_brief=True),
    "interval_score": Heading("Interval score", amounts),
    "rmse": Heading("RMSE", amounts),
    "mae": Heading("MAE", amounts, is_brief=True),
    "r2": Heading("R²", _each("z.3f")),
    "fit_seconds": Heading("Fit (s)", _each(".2f"), is_brief=True),
    "predict_seconds": Heading("Predict (s)", _each(".2f")),
}


def leaderboard_text(results: Results, *, brief: bool = False) -> pd.DataFrame:
    """The leaderboard as text, less the scores that the levels cannot give."""
    board = results.leaderboard
    columns = {
        heading.title: heading.write(board[score])
        for score, heading in HEADINGS.items()
        if board[score].notna().all() and (heading.is_brief or not brief)
    }
    return pd.DataFrame(columns, board.index)


def verdict(results: Results) -> str:
    """Which model to use, and how sure that is."""
    leader, *rivals = results.contenders
    if len(results.leaderboard) == 1:
        return "No winner: only the baseline ran."
    if rivals:
        return f"No clear winner: the data cannot tell {leader} from {_listed(rivals)}."
    if leader == BASELINE:
        return "The baseline wins: every other model does worse than ignoring the features."
    best, second = results.leaderboard["pinball"].iloc[:2]
    return (
        f"{leader} wins: its loss is {100 * (1 - best / second):.3g}% below that of "
        f"{results.leaderboard.index[1]}, which is more than noise."
    )


def setting(results: Results) -> str:
    """What was predicted, and how the rows were split."""
    rows, n_folds, n_levels = results.data.rows, len(results.folds), len(results.quantiles)
    tested, total = len(results.tested), len(rows.y)
    parts = [
        f"{tested:,} rows" if tested == total else f"{tested:,} of {total:,} rows",
        counted(n_levels, "level"),
        counted(n_folds, "fold")
        + ("" if rows.time is None else " forward in time")
        + ("" if rows.groups is None else " with groups kept whole"),
    ]
    return ", ".join(parts)


def interval_note(results: Results) -> str:
    """Which interval the leaderboard's coverage and width describe."""
    board = results.leaderboard
    nominal = board["nominal_coverage"].iloc[0]
    if np.isnan(nominal):
        return "There is no coverage or width: they need a pair of levels such as 0.05 and 0.95."
    note = f"Coverage and width are those of the central {percent(nominal)} interval."
    if has_many_ties(results):
        note += " Many rows lie exactly on a bound, so even a right interval covers more."
    return note


def has_many_ties(results: Results) -> bool:
    """Whether rows on a bound visibly lift some model's coverage above nominal."""
    board = results.leaderboard
    lift = board["coverage"] - board["nominal_coverage"] - board["coverage_error"]
    return bool(lift.max() > VISIBLE_LIFT)


def notices(results: Results) -> list[str]:
    """A line for each failure, and for each warning with all the models that raised it."""
    raisers: dict[str, list[str]] = {}
    for name, messages in results.warnings.items():
        for message in messages:
            raisers.setdefault(message, []).append(name)
    return [f"{name} {reason}" for name, reason in results.failures.items()] + [
        f"{', '.join(names)}: {message}" for message, names in raisers.items()
    ]


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} or {names[-1]}"
