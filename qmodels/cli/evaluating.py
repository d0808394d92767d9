"""`qmodels evaluate`: from a file of predictions to their scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qmodels.cli.inputs import describe, load, split_list
from qmodels.cli.predicting import OUTSIDE
from qmodels.cli.terminal import say
from qmodels.comparison import Comparison
from qmodels.errors import InputError
from qmodels.evaluation.given import UNNAMED, Layout, find_layout, given_runs
from qmodels.model.levels import check_distinct_levels, format_levels
from qmodels.report.wording import counted
from qmodels.tables.reading import match_column


def read_predictions(
    path: Path, quantiles: list[str] | None, given: Mapping[str, Any]
) -> Comparison:
    loaded = load(path, given)
    table = loaded.arguments["X"].drop(columns=OUTSIDE, errors="ignore")
    layout = _read_layout(quantiles, list(table)) if quantiles else find_layout(table)
    uses = {name: role for name, role in loaded.roles.items() if name != OUTSIDE}
    for model, columns in layout.items():
        for name in columns.values():
            del uses[name]  # To list them in the order of their levels.
            uses[name] = f"{model} at {format_levels(np.array(list(columns)))}"
    describe(loaded._replace(roles=uses))
    # A backtest predicts none of its first rows. A row with only some levels is an error.
    quantile_columns = [name for columns in layout.values() for name in columns.values()]
    is_predicted = table[quantile_columns].notna().any(axis=1).to_numpy()
    if not is_predicted.all():
        say(f"Left out {counted((~is_predicted).sum(), 'row')} with no predictions.")
    roles = {role: loaded.arguments[role] for role in ("y", "groups", "time", "sample_weight")}
    kept = {role: of[is_predicted] for role, of in roles.items() if of is not None}
    return Comparison(*given_runs(table[is_predicted], layout, **kept))


def _read_layout(options: list[str], columns: list[str]) -> Layout:
    """From pairs such as low=0.05, or from bare levels that pick among the named columns."""
    text = ",".join(options)
    if "=" in text:
        names, _, given = zip(*(part.rpartition("=") for part in text.split(",")), strict=True)
        pairs = zip(check_distinct_levels(given).tolist(), names, strict=True)
        return {UNNAMED: {level: match_column(name, columns) for level, name in pairs}}
    levels, layout = check_distinct_levels(split_list(options)).tolist(), find_layout(columns)
    if any(level not in of for of in layout.values() for level in levels):
        raise InputError("Give each level its column, as in --quantiles low=0.05,high=0.95.")
    return {model: {level: of[level] for level in levels} for model, of in layout.items()}
