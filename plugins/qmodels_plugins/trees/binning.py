"""Features as 16-bit ranks, which is all that a tree needs to know of them.

Missing values and categories end here, so that the kernels see only ordered codes. A feature that
can be ordered in two useful ways gets two columns, its views, and each split tries one of them:

- a number with missing values: missing below all others, and missing above them;
- a category: ordered by the target's mean, and by its spread.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numba import uint64

from qmodels import Feature, Rows
from qmodels_plugins.trees.categories import order_categories
from qmodels_plugins.trees.compiled import RANGE_LANES, kernel

MAX_CODE = 2**16 - 1
# Just off the middle, so that rounding cannot decide the side of a value on a regular grid.
_EDGE_POSITION = 0.500618


class _View(NamedTuple):
    """A value's code is 1 + the number of edges below it."""

    feature: int
    edges: np.ndarray
    missing_code: int
    category_scores: np.ndarray | None


@dataclass(frozen=True)
class Binner:
    views: list[_View]

    @classmethod
    def learn(
        cls,
        X: np.ndarray,
        rows: Rows,
        features: list[Feature],
        rng: np.random.Generator,
        on_residuals: bool,
    ) -> tuple[Self, np.ndarray]:
        """The binner, and the training rows' codes with a row for each view."""
        views, codes = [], []
        for position, (column, feature) in enumerate(zip(X.T, features, strict=True)):
            missing = np.isnan(column)
            if feature.categories:
                n_categories = len(feature.categories)
                for order in order_categories(column, n_categories, rows, rng, on_residuals):
                    edges, ranks = _rank(order.training_scores)
                    views.append(_View(position, edges, 0, order.scores))
                    codes.append(ranks)
            elif missing.any():
                edges, known_ranks = _rank(column[~missing])
                for missing_code in (0, len(edges) + 2):
                    views.append(_View(position, edges, missing_code, None))
                    codes.append(np.full(len(column), missing_code, np.uint16))
                    codes[-1][~missing] = known_ranks
            else:
                edges, ranks = _rank(column)
                median_code = np.searchsorted(
                    np.bincount(ranks, rows.weights).cumsum(), rows.weights.sum() / 2
                )
                views.append(_View(position, edges, int(median_code), None))
                codes.append(ranks)
        return cls(views), np.array(codes)

    @property
    def view_pairs(self) -> np.ndarray:
        """For each feature, its first and its last view."""
        owners = [view.feature for view in self.views]
        features = np.arange(owners[-1] + 1)
        return np.c_[np.searchsorted(owners, features), np.searchsorted(owners, features + 1) - 1]

    def transform(self, X: np.ndarray) -> np.ndarray:
        """The (rows, views) codes of new rows."""
        codes = np.empty((len(X), len(self.views)), np.uint16, order="F")
        found = np.empty(len(X), np.uint64)
        for out, view in zip(codes.T, self.views, strict=True):
            values = X[:, view.feature]
            if view.category_scores is not None:
                values = view.category_scores[np.where(np.isnan(values), -1, values).astype(int)]
            values = np.array(values, float)
            _count_below(np.require(view.edges, float, ["C", "W"]).ravel(), values, found)
            out[:] = np.where(np.isnan(values), view.missing_code, found + 1)
        return codes


@kernel
def _count_below(edges: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """`searchsorted`, with all searches in step and no branch, which is several times quicker."""
    for position in range(len(values)):
        counts[position] = 0
    n_possible = len(edges) + 1
    while n_possible > 1:
        half = uint64(n_possible // 2)
        for position in range(len(values)):
            is_below = edges[counts[position] + half - uint64(1)] < values[position]
            counts[position] += half * uint64(is_below)
        n_possible -= n_possible // 2


def pad_for_vector_reads(codes: np.ndarray) -> np.ndarray:
    """A row-major copy with room after its end, since ranges are read RANGE_LANES at a time."""
    padded = np.zeros(codes.size + RANGE_LANES, np.uint16)[: codes.size].reshape(codes.shape)
    padded[:] = codes
    return padded


def _rank(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges between the distinct values, thinned to fit 16 bits, and each value's code."""
    order = np.argsort(values)
    ordered = values[order]
    last_below = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(last_below) > MAX_CODE - 2:
        # Even steps in rows rather than in distinct values, so that a common value keeps its edges.
        steps = (last_below * ((MAX_CODE - 2) / 3 / len(values))).astype(np.intp)
        changes = np.diff(steps) > 0
        last_below = last_below[np.append(changes, True) | np.append(True, changes)]
    low, high = ordered[last_below], ordered[last_below + 1]
    edges = low + (high - low) * _EDGE_POSITION
    codes = np.empty(len(values), np.uint16)
    run_lengths = np.diff(last_below, prepend=-1, append=len(values) - 1)
    codes[order] = np.repeat(np.arange(1, len(edges) + 2, dtype=np.uint16), run_lengths)
    return np.where(edges < high, edges, low), codes
