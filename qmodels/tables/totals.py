"""A spreadsheet's closing row of totals or averages, which would pass for an observation."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qmodels.errors import InputError
from qmodels.tables.cells import is_mixed

_TOTAL = r"(?i:((grand |sub)?totals?|sum|summe|gesamt|totale?|somme|suma|合计|总计|合計))\s*:?"
_AVERAGE = r"(?i:(average|avg\.?|mean|median|moyenne|mittelwert|promedio|平均值?))\s*:?"
_CLOSING_ROWS = 4  # Notes may follow the totals.
_ENOUGH_ROWS = 10


def closing_labels(table: pa.Table) -> dict[int, str]:
    """Those of the last rows that start with such a word, if their column has it only once."""
    columns = [column.flatten()[0] if is_mixed(column) else column for column in table.columns]
    labels = {}
    for row in range(max(1, len(table) - _CLOSING_ROWS), len(table)):
        cells = ((column, column[row].as_py()) for column in columns if column[row].is_valid)
        column, label = next((cell for cell in cells if str(cell[1]).strip()), (None, ""))
        is_word = re.fullmatch(f"{_TOTAL}|{_AVERAGE}", str(label).strip())
        if is_word and pc.sum(pc.equal(column, label)).as_py() == 1:
            labels[row] = label.strip()
    return labels


def refuse_totals(labels: dict[int, str], path: Path) -> None:
    for label in labels.values():
        if re.fullmatch(_TOTAL, label):
            raise _refusal(path, f"totals, {label!r}")


def refuse_summaries(table: pd.DataFrame, labels: dict[int, str], path: Path) -> None:
    """By their arithmetic, as "Average" may be a grade and a total may have any label or none."""
    numbers = {name: column.to_numpy() for name, column in table.select_dtypes("number").items()}
    for row, label in labels.items():
        if any(_is_centre(values[row], values[: min(labels)], 0.05) for values in numbers.values()):
            raise _refusal(path, f"averages, {label!r}")
    if len(table) <= _ENOUGH_ROWS:
        return
    closing = {name: values for name, values in numbers.items() if np.isfinite(values[-1])}
    for name, values in closing.items():
        if _is_sum(values[-1], values[:-1]):
            raise _refusal(path, f"totals: its {name!r} is the sum of those above")
    # One column alone may end at its mean by chance.
    is_odd = len(closing) > 1 or table.iloc[-1].isna().any()
    if closing and is_odd and all(_is_mean(each[-1], each[:-1], 1e-3) for each in closing.values()):
        raise _refusal(path, f"averages: its {next(iter(closing))!r} is the mean of those above")


def _finite(values: np.ndarray) -> np.ndarray:
    is_finite = np.isfinite(values)
    return values if is_finite.all() else values[is_finite]


@np.errstate(over="ignore", invalid="ignore")
def _is_sum(last: float, above: np.ndarray) -> bool:
    if 3 * float(above[0]) >= last or not 3 * float(np.fmax.reduce(above)) < last:
        return False
    above = _finite(above)
    is_positive = (above > 0).sum() >= _ENOUGH_ROWS and above.min() >= 0
    return bool(is_positive and np.isclose(above.sum(dtype=float), last, rtol=1e-3, atol=0))


@np.errstate(over="ignore", invalid="ignore")
def _is_mean(last: float, above: np.ndarray, deviations: float) -> bool:
    above = _finite(above)
    return len(above) > 1 and bool(abs(last - above.mean()) < deviations * above.std())


def _is_centre(last: float, above: np.ndarray, deviations: float) -> bool:
    above = _finite(above)
    return _is_mean(last, above, deviations) or (len(above) > 2 and last == np.median(above))


def _refusal(path: Path, what: str) -> InputError:
    return InputError(f"{path} ends in a row of {what}. Remove that row.")
