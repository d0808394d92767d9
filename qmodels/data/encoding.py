"""Turning features into the complete, scaled matrix that most models want."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from qmodels.data.columns import Feature
from qmodels.data.empirical import typical_deviation, weighted_quantile
from qmodels.errors import InputError

# Up to this many categories, each gets a column. Beyond, only the common ones do: a column for
# each of thousands of job titles would be fitted to noise.
FEW_CATEGORIES = 32
COMMON_CATEGORY_ROWS = 30
MAX_CATEGORY_COLUMNS = 255
MAX_ENCODED_COLUMNS = 20_000
ROUGH_SCALE_ROWS = 500
# A result is worth making sparse from this many cells, and this many columns for each feature.
SPARSE_CELLS, SPARSE_COLUMNS_PER_FEATURE = 1_000_000, 10


@dataclass
class MatrixEncoder:
    """Median imputation with missing-value indicators, scaling, and one-hot categories.

    Column j of the result is (feature - center[j]) / scale[j], and is called names[j], and comes
    from feature number sources[j]. With `drop_first`, each category column's first level is the
    reference, as beside an intercept. With `rough_scale`, a long column that has no gaps is centred
    and scaled by a sample of its rows, for models whose answer depends on neither. With
    `allow_sparse`, a large result that is mostly dummies is a CSR array.
    """

    drop_first: bool = False
    rough_scale: bool = False
    allow_sparse: bool = False

    def fit(self, values: np.ndarray, weights: np.ndarray, features: list[Feature]) -> Self:
        check_width(len(features))
        weights_or_equal = None if (weights == weights[0]).all() else weights
        stride = max(len(values) // ROUGH_SCALE_ROWS, 1) if self.rough_scale else 1
        self.parts = [
            _Dummies.learn(column, weights, feature, self.drop_first)
            if feature.categories
            else _Scaled.learn(column, weights_or_equal, feature, stride)
            for column, feature in zip(values.T, features, strict=True)
        ]
        self.names = [name for part in self.parts for name in part.names]
        check_width(len(self.names))
        self.sources = np.repeat(np.arange(len(features)), np.diff(self._starts()))
        self.center, self.scale = np.zeros(len(self.names)), np.ones(len(self.names))
        for part, start in zip(self.parts, self._starts(), strict=False):
            if isinstance(part, _Scaled):
                self.center[start], self.scale[start] = part.median, part.scale
        return self

    def transform(self, values: np.ndarray) -> Any:
        """The encoded matrix. It takes over the memory of `values` when it has the same columns."""
        is_mostly_zero = len(self.names) >= SPARSE_COLUMNS_PER_FEATURE * len(self.parts)
        if self.allow_sparse and is_mostly_zero and len(values) * len(self.names) >= SPARSE_CELLS:
            pairs = zip(self.parts, values.T, strict=True)
            return sparse.hstack([part.to_sparse(column) for part, column in pairs], format="csr")
        same_columns = all(len(part.names) == 1 for part in self.parts)
        matrix = values if same_columns else np.empty((len(values), len(self.names)), order="F")
        for part, column, start in zip(self.parts, values.T, self._starts(), strict=False):
            part.write(column, matrix[:, start : start + len(part.names)])
        return matrix

    def _starts(self) -> np.ndarray:
        return np.cumsum([0] + [len(part.names) for part in self.parts])


def check_width(n_columns: int) -> None:
    if n_columns > MAX_ENCODED_COLUMNS:
        raise InputError(
            f"X comes to at least {n_columns:,} columns once its categories are encoded, and the "
            f"limit is {MAX_ENCODED_COLUMNS:,}. Drop some columns, or use a forest or boosting."
        )


@dataclass(frozen=True)
class _Scaled:
    """A number, followed by an indicator if it was ever missing in training."""

    names: list[str]
    median: float
    scale: float

    @classmethod
    def learn(
        cls, column: np.ndarray, weights: np.ndarray | None, feature: Feature, stride: int
    ) -> Self:
        names = [feature.name]
        if np.isnan(column.min()):
            known = ~np.isnan(column)
            if not known.any():
                return cls(names, 0.0, np.inf)  # Nothing can be learnt, so later values count as 0.
            names.append(f"{feature.name} is missing")
            column, weights = column[known], None if weights is None else weights[known]
        elif stride > 1 and np.ptp(column[::stride]) > 0:
            column, weights = column[::stride], None
        median = float(weighted_quantile(column, 0.5, weights))
        return cls(names, median, typical_deviation(column - median, weights))

    def write(self, column: np.ndarray, out: np.ndarray) -> None:
        missing = np.isnan(column)
        scaled = np.subtract(column, self.median, out=out[:, 0])
        scaled *= 1 / self.scale
        if missing.any():
            scaled[missing] = 0
        out[:, 1:] = missing[:, None]

    def to_sparse(self, column: np.ndarray) -> sparse.csr_array:
        out = np.empty((len(column), len(self.names)))
        self.write(column, out)
        return sparse.csr_array(out)


@dataclass(frozen=True)
class _Dummies:
    """A column of 0 or 1 for each kept category. An unseen one is an average of them all."""

    names: list[str]
    codes: np.ndarray
    shares: np.ndarray

    @classmethod
    def learn(
        cls, column: np.ndarray, weights: np.ndarray, feature: Feature, drop_first: bool
    ) -> Self:
        known = ~np.isnan(column)
        rows = column[known].astype(np.intp)
        counts = np.bincount(rows)
        codes = seen = np.flatnonzero(counts)
        if len(seen) > min(FEW_CATEGORIES, len(rows) / 2):
            commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORY_COLUMNS]
            codes = np.sort(commonest[counts[commonest] >= COMMON_CATEGORY_ROWS])
        if drop_first and len(codes) == len(seen):
            codes = codes[1:]
        shares = np.bincount(rows, weights[known])[codes] / weights[known].sum()
        return cls([f"{feature.name}={feature.categories[code]}" for code in codes], codes, shares)

    def write(self, column: np.ndarray, out: np.ndarray) -> None:
        unseen = np.isnan(column)  # First, since `out` may be the column's own memory.
        np.equal(self.codes[:, None], column, out=out.T)
        out[unseen] = self.shares

    def to_sparse(self, column: np.ndarray) -> sparse.csr_array:
        # Each row copies a pattern: that of its code, that of NaN, or at -1 that of any other code.
        patterns = np.vstack([np.eye(len(self.codes)), self.shares, np.zeros(len(self.codes))])
        choices = pd.Index(np.append(self.codes, np.nan)).get_indexer(column)
        return sparse.csr_array(patterns)[choices]


def learn_clip_limits(
    values: np.ndarray,
    weights: np.ndarray,
    features: list[Feature],
    percentiles: tuple[float, float],
) -> np.ndarray:
    """The (2, features) limits at two percentiles. Categories and 0-or-1 flags have none."""
    if np.shape(percentiles) != (2,) or not 0 <= percentiles[0] < percentiles[1] <= 100:
        raise InputError(
            f"clip_percentiles={percentiles!r} must be a rising pair from 0 to 100, like (1, 99)."
        )
    limits = np.tile([[-np.inf], [np.inf]], len(features))
    for position, (column, feature) in enumerate(zip(values.T, features, strict=True)):
        known = ~np.isnan(column)
        if not feature.categories and len(np.unique(column[known])) > 2:
            levels = np.divide(percentiles, 100)
            limits[:, position] = weighted_quantile(column[known], levels, weights[known])
    return limits
