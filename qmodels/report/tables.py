"""Results as tables of text, shared by the terminal, the notebook and the page."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pandas as pd

from qmodels.evaluation.benchmark.standings import Standings
from qmodels.evaluation.harness.results import Results
from qmodels.report.wording import amounts

BLANK = "-"


def _each(specification: str) -> Callable[[pd.Series], list[str]]:
    return lambda values: [BLANK if pd.isna(one) else format(one, specification) for one in values]


def _p_values(values: pd.Series) -> list[str]:
    return [BLANK if pd.isna(one) else "<0.001" if one < 0.001 else f"{one:.3f}" for one in values]


class Heading(NamedTuple):
    title: str
    write: Callable[[pd.Series], list[str]]
    is_brief: bool = False


_LEADERBOARD = {
    "pinball": Heading("Pinball", amounts, is_brief=True),
    "skill": Heading("Skill", _each("z.1%"), is_brief=True),
    "coverage": Heading("Coverage", _each(".1%"), is_brief=True),
    "coverage_error": Heading("Coverage error", _each(".1%")),
    "width": Heading("Width", amounts, is_brief=True),
    "interval_score": Heading("Interval score", amounts),
    "mae": Heading("MAE", amounts, is_brief=True),
    "fit_seconds": Heading("Fit (s)", _each(".2f"), is_brief=True),
    "predict_seconds": Heading("Predict (s)", _each(".2f")),
}
_MORE_SCORES = {
    "miscalibration": Heading("Miscalibration", list),
    "discrimination": Heading("Discrimination", list),
    "uncertainty": Heading("Uncertainty", list),
    "crps": Heading("CRPS", amounts),
    "wis": Heading("WIS", amounts),
    "rmse": Heading("RMSE", amounts),
    "r2": Heading("R²", _each("z.3f")),
}
_BREACHES = {
    "breach": Heading("Breach", list),
    "verdict": Heading("Verdict", list),
    "expected": Heading("Expected", _each(",.1f")),
    "breaches": Heading("Seen", _each(",")),
    "kupiec_p": Heading("Kupiec p", _p_values),
    "christoffersen_p": Heading("Christoffersen p", _p_values),
    "longest_run": Heading("Longest run", _each(",")),
    "worst_shortfall": Heading("Worst shortfall", amounts),
}
_STANDINGS = {
    "mean_rank": Heading("Rank", _each(".2f")),
    "ratio_to_best": Heading("To best", _each(".3f")),
    "ratio_to_baseline": Heading("To baseline", _each(".3f")),
    "wins": Heading("Wins", _each("d")),
    "clear_wins": Heading("Clear", _each("d")),
    "seconds": Heading("Time (s)", _each(",.2f")),
    "failures": Heading("Failed", _each("d")),
}


def leaderboard_text(results: Results, *, brief: bool = False) -> pd.DataFrame:
    """The leaderboard as text, less the scores that the levels cannot give."""
    headings = {name: one for name, one in _LEADERBOARD.items() if one.is_brief or not brief}
    return _text(results.leaderboard, headings)


def more_scores_text(results: Results) -> pd.DataFrame:
    """The parts of the loss, to the same decimal place as their sum, and the remaining scores."""
    board, parts = results.leaderboard, results.decomposition.drop(columns="pinball")
    written = {name: amounts(column, like=board["pinball"]) for name, column in parts.items()}
    return _text(board.assign(**written), _MORE_SCORES)


def breaches_text(results: Results) -> pd.DataFrame:
    """Every model's backtests of the headline interval's two bounds."""
    table = pd.concat({name: of.breaches for name, of in results.audits.items()}).droplevel(1)
    table["breach"] = [f"{row.side} {row.level:g}" for row in table.itertuples()]
    return _text(table, _BREACHES)


def standings_text(standings: Standings) -> pd.DataFrame:
    summary = standings.summary
    seconds = summary["fit_seconds"] + summary["predict_seconds"]
    return _text(summary.assign(seconds=seconds), _STANDINGS)


def _text(table: pd.DataFrame, headings: Mapping[str, Heading]) -> pd.DataFrame:
    columns = {
        heading.title: heading.write(table[name])
        for name, heading in headings.items()
        if table[name].notna().any()
    }
    return pd.DataFrame(columns, table.index)
