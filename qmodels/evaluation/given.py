"""Predictions made anywhere, as the columns of a table, scored like those of a comparison."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from qmodels.data.columns import as_numbers
from qmodels.data.empirical import weighted_quantile
from qmodels.data.splits import Fold
from qmodels.errors import InputError
from qmodels.evaluation.harness.candidates import BASELINE
from qmodels.evaluation.harness.cross_validation import Plan, Run
from qmodels.evaluation.harness.dataset import Dataset
from qmodels.evaluation.harness.trial import Trial
from qmodels.evaluation.scoring.forecast import check_predictions
from qmodels.model.levels import check_distinct_levels, format_levels

UNNAMED = "forecast"

_MODEL = r"((?P<model>.*?)[ _.:-]+)??"
_MARK = r"(q|p|quantile|tau)[ _=]?"
_SHARE = re.compile(rf"{_MODEL}({_MARK})?(?P<level>0[.,]\d+)", re.IGNORECASE)
_PERCENT = re.compile(rf"{_MODEL}({_MARK}|(?=.*%))(?P<level>\d+([.,]\d+)?) ?%?", re.IGNORECASE)

#: For each model, the column that holds each level.
Layout = dict[str, dict[float, str]]


def find_layout(names: Iterable[str]) -> Layout:
    """The columns that are named for a level, like q0.05 or P95, perhaps after a model's name."""
    names = list(names)
    percents = [found for name in names if (found := _PERCENT.fullmatch(name))]
    # Beside P50, p0.5 is half of one per cent.
    unclear = [of for of in percents if of["level"][0] == "0" and not of["level"][1:].isdigit()]
    has_median = any(found["level"] == "50" for found in percents)
    shares = [found for name in names if (found := _SHARE.fullmatch(name))]
    matches, unit = (percents, 100) if not shares or (has_median and unclear) else (shares, 1)
    levels = [float(found["level"].replace(",", ".")) / unit for found in matches]
    # Q1 to Q3 may be quartiles or quarters, and q025 may be 2.5% or 25%.
    is_coded = any(re.search(r"(?i)(q[1-4]|(?<![.,\d])\d{3,})$", of.string) for of in matches)
    if not matches or is_coded or (unit == 100 and max(levels) < 0.05):
        raise InputError(
            "No columns are clearly named for levels, such as q0.05 and q0.95, or P5 and P95. "
            "Rename them, or pass --quantiles low=0.05,high=0.95 with their names."
        )
    layout: Layout = {}
    for found, level in zip(matches, levels, strict=True):
        columns = layout.setdefault(found["model"] or UNNAMED, {})
        if (first := columns.setdefault(round(level, 15), found.string)) != found.string:
            raise InputError(f"{first!r} and {found.string!r} are both level {level:g}. Drop one.")
    return layout


def given_runs(
    table: pd.DataFrame, layout: Layout, y: Any, **structure: Any
) -> tuple[Plan, dict[str, Run]]:
    """One fold that trains on nothing, with the target's own quantiles as the baseline.

    Columns of `table` that `layout` does not name are features to check coverage along.
    """
    levels = _shared_levels(layout)
    features = table.drop(columns=[name for of in layout.values() for name in of.values()])
    if features.columns.empty:
        features = pd.DataFrame({"row": np.arange(1, len(table) + 1)})
    data = Dataset.check(features, y, **structure)
    own = weighted_quantile(data.rows.y, levels, data.rows.weights)
    predictions = {BASELINE: np.tile(own, (len(table), 1))}
    origins = {BASELINE: "the target's own quantiles"}
    for model, columns in layout.items():
        label = f"{model} (given)" if model == BASELINE else model
        names = [columns[level] for level in sorted(columns)]
        values = np.column_stack([as_numbers(table[name], f"Column {name!r}") for name in names])
        predictions[label] = check_predictions(values, len(table), levels)
        origins[label] = ", ".join(names)
    runs = {
        label: Run([], {0: Trial(values, np.nan, np.nan, [])})
        for label, values in predictions.items()
    }
    everyone = np.arange(len(table))
    return Plan(data, [Fold(everyone[:0], everyone)], levels, origins, None, None), runs


def _shared_levels(layout: Mapping[str, Mapping[float, str]]) -> np.ndarray:
    levels = {model: check_distinct_levels(sorted(of)) for model, of in layout.items()}
    (first, shared), *others = levels.items()
    for model, own in others:
        if not np.array_equal(own, shared):
            raise InputError(
                f"{first!r} has the levels {format_levels(shared)}, but {model!r} has "
                f"{format_levels(own)}. Drop the columns that they do not share."
            )
    return shared
