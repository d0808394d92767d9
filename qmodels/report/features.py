"""The feature that a fan chart is drawn against, cut into bins."""

from collections.abc import Hashable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from qmodels.data.columns import CategoryColumn, DateColumn, learn_column
from qmodels.errors import InputError, unknown_name
from qmodels.evaluation.diagnostics.bins import column_title, equal_bins

MAX_BINS = 24
MAX_CATEGORIES = 8
ROWS_PER_BIN = 25
# Enough rows to rank features by, however long the table is.
RANKING_ROWS = 5000
# A curve says more than a few bars, so bars must explain clearly more to be chosen.
CATEGORY_HANDICAP = 0.7


class BinnedFeature(NamedTuple):
    """The `rows` that can be shown, each with a place on the axis and a bin.

    Categories, and numbers with few values, have `labels`; their places are 0, 1, 2 and so on.
    """

    name: str
    rows: np.ndarray
    places: np.ndarray
    bins: np.ndarray
    labels: tuple[str, ...] = ()
    is_date: bool = False

    @classmethod
    def cut(cls, name: Hashable, column: pd.Series) -> Self:
        kind = learn_column(name, column)
        values = kind.read(column)[0]
        title = column_title(name)
        is_category, is_date = isinstance(kind, CategoryColumn), isinstance(kind, DateColumn)
        rows = np.flatnonzero(~np.isnan(values))
        distinct, counts = np.unique(values[rows], return_counts=True)
        if not is_category and len(distinct) > (0 if is_date else MAX_CATEGORIES):
            n_bins = int(np.clip(len(rows) // ROWS_PER_BIN, 3, MAX_BINS))
            return cls(title, rows, values[rows], equal_bins(values[rows], n_bins), (), is_date)
        shown = np.sort(distinct[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]])
        categories = kind.features[0].categories
        labels = tuple(categories[int(value)] if is_category else f"{value:g}" for value in shown)
        rows = np.flatnonzero(np.isin(values, shown))
        bins = np.searchsorted(shown, values[rows])
        return cls(title, rows, bins.astype(float), bins, labels)

    def bin_means(self, values: np.ndarray) -> np.ndarray:
        """The mean in each bin of values given for the shown rows."""
        return np.bincount(self.bins, values) / np.bincount(self.bins)

    def explains(self, predicted: np.ndarray) -> float:
        """The sum of squares of all rows' `predicted` between bins, less what chance gives."""
        if len(self.rows) == 0:
            return -np.inf
        shown = predicted[self.rows]
        between = np.bincount(self.bins) @ (self.bin_means(shown) - shown.mean()) ** 2
        beyond_chance = between - self.bins.max() * predicted.var()
        return float(beyond_chance * (CATEGORY_HANDICAP if self.labels else 1))


def check_feature(table: pd.DataFrame, name: Hashable) -> None:
    if name not in table.columns:
        raise unknown_name("feature", name, table.columns)
    if table[name].isna().all():
        raise InputError(f"The feature {name!r} has no values to draw. Choose another.")


def choose_feature(
    table: pd.DataFrame, predicted: np.ndarray, name: Hashable | None = None
) -> BinnedFeature | None:
    """The named feature or else the one that `predicted` follows most, if any has values."""
    if name is None:
        step = -(-len(table) // RANKING_ROWS)
        name = max(
            table.columns,
            key=lambda at: BinnedFeature.cut(at, table[at].iloc[::step]).explains(
                predicted[::step]
            ),
        )
    else:
        check_feature(table, name)
    feature = BinnedFeature.cut(name, table[name])
    return feature if len(feature.rows) else None
