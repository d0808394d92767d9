"""Signs that a table is a time series, which shuffled folds would flatter."""

import numpy as np
import pandas as pd

from qmodels.data.columns import CategoryColumn, DateColumn, learn_column
from qmodels.data.splits import Fold
from qmodels.evaluation.harness.dataset import Dataset

MIN_ROWS = 30
# Correlations of neighbours. The less else points to time, the more it takes.
WEAK, MODERATE, STRONG = 0.3, 0.45, 0.7
# A table sorted in a few batches still rises at nearly every step.
SORTED_SHARE = 0.95
_LAG_PROBE = 20
_FITTED_ROWS = 5000
# The one sign that tables in order of place, or of an experiment's design, show too.
_NEIGHBOURS = "a row's target tends to be close to that of the row before"


def time_series_warning(data: Dataset, folds: list[Fold]) -> str | None:
    """A warning if the rows look ordered in time, and the folds take no notice."""
    if data.rows.time is not None or len(data.table) < MIN_ROWS:
        return None
    if all(fold.train.max() < fold.test.min() for fold in folds):
        return None
    if (sign := _find_sign(data)) is None:
        return None
    if sign == _NEIGHBOURS:
        return (
            f"The order of the rows is not random: {sign}. If they are in time order, or come in "
            "groups such as places or subjects, shuffled folds understate the loss on later rows "
            "or new groups: pass time= (--time COL, or --ordered) or groups= (--groups COL). "
            "If the table is only sorted, the scores stand."
        )
    return (
        f"The table looks like a time series: {sign}. If it is one, shuffled folds let models see "
        "the future and understate their loss. Pass time= (--time COL, or --ordered)."
    )


def _find_sign(data: Dataset) -> str | None:
    y, numbers = data.rows.y, []
    for name, column in pd.DataFrame(data.table).items():
        kind = learn_column(name, column)
        if isinstance(kind, CategoryColumn):
            continue
        values = kind.read(column)[0]
        if isinstance(kind, DateColumn) and len(np.unique(values)) > 2:
            if _is_sorted(values):
                return f"its rows are in order of the dates in {name!r}"
            # Rows of one date would keep the table's order, which may be by something else.
            by_date = np.lexsort([np.random.default_rng(0).permutation(len(y)), values])
            if _is_persistent(y[by_date], WEAK):
                return f"the target moves with the dates in {name!r}"
        elif _is_lag(values, y):
            return f"{name!r} is the target of an earlier row"
        numbers.append(values)
    if data.rows.groups is None and not _is_sorted(y) and _follows_row_order(y, numbers):
        return _NEIGHBOURS
    return None


def _follows_row_order(y: np.ndarray, features: list[np.ndarray]) -> bool:
    """Whether neighbours are alike, and not merely because a feature sorted them."""
    orderings = [steps for steps in map(np.diff, features) if steps.any() and (steps >= 0).all()]
    if any(np.allclose(steps, steps[0]) for steps in orderings):
        return _is_persistent(y, WEAK)  # A column that ticks evenly is a clock.
    if any(steps.astype(bool).mean() > 0.5 for steps in orderings):
        return False
    if _is_persistent(y, STRONG):
        return True
    if not _is_persistent(y, MODERATE):
        return False
    ranks = pd.DataFrame(np.column_stack([y, *features])[:_FITTED_ROWS]).rank().fillna(0).to_numpy()
    design = np.column_stack([np.ones(len(ranks)), ranks[:, 1:]])
    return _is_persistent(ranks[:, 0] - design @ np.linalg.lstsq(design, ranks[:, 0])[0], MODERATE)


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(max(rises, falls) > SORTED_SHARE * (rises + falls))


def _is_persistent(y: np.ndarray, correlation: float) -> bool:
    """Whether the rank correlation of neighbours is above `correlation`, and far beyond chance."""
    ranks = pd.Series(y).rank().to_numpy() - (len(y) + 1) / 2
    return bool(ranks[1:] @ ranks[:-1] > max(correlation, 4 / len(y) ** 0.5) * (ranks @ ranks))


def _is_lag(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether the column's last values are a run of earlier targets."""
    probe = values[-_LAG_PROBE:]
    if len(np.unique(probe)) < _LAG_PROBE // 4:
        return False
    starts = np.arange(len(y) - _LAG_PROBE)
    for offset, value in enumerate(probe):
        starts = starts[y[starts + offset] == value]
    return len(starts) > 0
