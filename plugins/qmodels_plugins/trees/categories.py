"""Ordering categories by the target, without showing a tree any row's own target."""

from typing import NamedTuple

import numpy as np

from qmodels import Rows, make_folds

# Ordering a few large categories tells next to nothing about any one row.
ROWS_PER_LARGE_CATEGORY = 50
FEW_CATEGORIES = 4
N_FOLDS = 10


class CategoryOrder(NamedTuple):
    scores: np.ndarray  # One for each category, and a last for any unseen one.
    training_scores: np.ndarray


def order_categories(
    column: np.ndarray,
    n_categories: int,
    rows: Rows,
    rng: np.random.Generator,
    on_residuals: bool,
) -> list[CategoryOrder]:
    """One order by the target's mean and, if there can be another, one by its spread.

    Where categories are small, a training row is scored by the other folds alone, as a new row is.
    """
    codes = np.where(np.isnan(column), n_categories, column).astype(np.intp)
    # Ranks keep one wild target from deciding its category's place.
    _, positions, counts = np.unique(rows.y, return_inverse=True, return_counts=True)
    target = ((np.cumsum(counts) - counts / 2) / len(codes))[positions]
    n_units = len(codes) if rows.groups is None else rows.groups.max() + 1
    are_large = n_categories <= max(FEW_CATEGORIES, n_units / ROWS_PER_LARGE_CATEGORY / 4)
    folds = [] if are_large else make_folds(rows._replace(time=None), N_FOLDS, rng)

    orders = []
    n_orders = 1 if n_categories <= 2 else 2
    if on_residuals and not are_large:
        # A category's held-out residuals about cancel, so the others' mean would reveal a row's.
        target, n_orders = np.abs(target - 0.5), 1
    for _ in range(n_orders):
        target = target - np.average(target, weights=rows.weights)
        prior_weight = _prior_weight(codes, target, rows.weights)
        totals = _totals(codes, target, rows.weights, n_categories)
        scores = totals[0] / (totals[1] + prior_weight)
        training_scores = scores[codes]
        for _, test in folds:
            rest = totals - _totals(codes[test], target[test], rows.weights[test], n_categories)
            training_scores[test] = (rest[0] / (rest[1] + prior_weight))[codes[test]]
        # Rounding makes equal scores equal, whatever the order of summation.
        orders.append(CategoryOrder(scores.round(12), training_scores.round(12)))
        target = np.abs(target - training_scores)
    return orders


def _totals(
    codes: np.ndarray, target: np.ndarray, weights: np.ndarray, n_categories: int
) -> np.ndarray:
    """Each category's weighted sum of the target, and its weight."""
    return np.array(
        [np.bincount(codes, by, n_categories + 1) for by in (weights * target, weights)]
    )


def _prior_weight(codes: np.ndarray, target: np.ndarray, weights: np.ndarray) -> float:
    """How much weight pulls each mean towards 0: the variance within categories over that between.

    The variance between them is estimated by the covariance of two rows of one category.
    """
    sums, totals = _totals(codes, target, weights, codes.max())
    pairs = totals @ totals - weights @ weights
    between = (sums @ sums - np.sum((weights * target) ** 2)) / max(pairs, 1e-12)
    variance = np.average(target**2, weights=weights)
    ratio = variance / between - 1 if between > 0 else np.inf
    return float(np.clip(ratio, 0.1, 100) * weights.mean())
