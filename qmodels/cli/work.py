"""From a command's options to a comparison, and from the comparison to its outputs."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from qmodels.cli.outputs import Outputs, writing
from qmodels.cli.tables import show_leaderboard
from qmodels.cli.terminal import say
from qmodels.comparison import compare
from qmodels.data.reading import read_table
from qmodels.errors import InputError, unknown_name
from qmodels.evaluation.candidates import label_models
from qmodels.evaluation.forecast import check_distinct_levels
from qmodels.report.features import check_feature
from qmodels.report.summary import counted


def check_settings(models: list[str] | None, quantiles: list[str] | None = None) -> dict[str, Any]:
    """The models and levels as `compare` takes them, checked before any file is read."""
    return {
        "models": label_models(_split(models) if models else None),
        "quantiles": check_distinct_levels(_split(quantiles)) if quantiles else None,
    }


class Roles(NamedTuple):
    """The columns that have a part other than that of a plain feature."""

    target: str
    groups: str | None
    time: str | None
    dropped: list[str]

    def unread(self) -> list[str]:
        """The columns whose values no model or fold computes with."""
        return [name for name in (*self.dropped, self.groups) if name and name != self.time]


def load(path: Path, roles: Roles, text: list[str], **reading: Any) -> dict[str, Any]:
    """`X`, `y`, `groups` and `time` as `compare` takes them, for the rows that have a target."""
    target, groups, time, dropped = roles
    if target in (groups, time, *dropped):
        raise InputError(f"{target!r} is the target, so it cannot be --groups, --time or --drop.")
    # Kept as text, a column cannot be refused for what is in it.
    table = read_table(path, text=[*text, *roles.unread()], **reading)
    for name in (target, groups, time, *dropped):
        if name is not None and name not in table.columns:
            raise unknown_name("column", name, table.columns)
    features = [name for name in table.columns if name not in (target, groups, *dropped)]
    if not features:
        raise InputError(f"No column of {path} is left to predict {target!r} from.")
    table = _rows_with_target(table, target)
    return {
        "X": table[features],
        "y": table[target],
        "groups": table.get(groups),
        "time": table.get(time),
    }


def compare_and_report(outputs: Outputs, feature: str | None = None, **arguments: Any) -> None:
    """Run `compare(**arguments)`, print the leaderboard and write the files."""
    if feature is not None:
        check_feature(arguments["X"], feature)
    comparison = compare(**arguments)
    show_leaderboard(comparison)
    if outputs.json is not None:
        with writing(outputs.json):
            comparison.to_json(outputs.json)
        say(f"Scores: {outputs.json.absolute()}")
    with writing(outputs.report):
        comparison.to_html(outputs.report, feature)
    say(f"Report: {outputs.report.absolute()}")


def _rows_with_target(table: pd.DataFrame, target: str) -> pd.DataFrame:
    kept = table.dropna(subset=[target])
    if kept.empty:
        raise InputError(f"The target {target!r} has no values. Choose another column.")
    if kept[target].infer_objects().dtype.kind not in "biuf":
        example = str(kept[target].iloc[0])
        raise InputError(
            f"The target {target!r} must hold numbers, but it has {example!r}. "
            "Choose a numeric column."
        )
    if n_left_out := len(table) - len(kept):
        say(f"Left out {counted(n_left_out, 'row')} with no {target!r}.")
    return kept


def _split(options: list[str]) -> list[str]:
    return [part for option in options for part in re.split(r"[,\s]+", option) if part]
