"""Folds that keep groups whole and the future out of training."""

from typing import NamedTuple

import numpy as np

from qmodels.data.rows import Rows

_Masks = tuple[np.ndarray, np.ndarray]


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def make_folds(rows: Rows, n_folds: int, rng: np.random.Generator) -> list[Fold]:
    """Up to `n_folds` folds with disjoint test rows; fewer if the rows cannot fill them.

    Rows, or whole groups, are dealt at random. With times, the rows are cut into n_folds + 1
    periods and each later period is tested after training on all before it. With both, the test
    rows are later than the training rows and also from other groups.
    """
    units = np.arange(len(rows.y)) if rows.groups is None else rows.groups
    dealt = (rng.permutation(units.max() + 1) % n_folds)[units]
    masks = [(dealt != fold, dealt == fold) for fold in range(n_folds)]
    if rows.time is not None:
        period = _periods(rows.time, n_folds + 1)
        forward = [(period <= fold, period == fold + 1) for fold in range(n_folds)]
        if rows.groups is None:
            masks = forward
        else:
            masks = [_part_groups(units, *pair) for pair in zip(forward, masks, strict=True)]
    return [
        Fold(np.flatnonzero(train), np.flatnonzero(test))
        for train, test in masks
        if train.any() and test.any()
    ]


def _part_groups(groups: np.ndarray, forward: _Masks, dealt: _Masks) -> _Masks:
    """Test the whole period if earlier groups are mostly over by then; else only the dealt ones."""
    earlier, period = forward
    finished = earlier & ~np.isin(groups, groups[period])
    if finished.sum() >= earlier.sum() / 2:
        return finished, period
    return earlier & dealt[0], period & dealt[1]


def _periods(time: np.ndarray, n_periods: int) -> np.ndarray:
    """Number runs of about equally many distinct times, never parting the rows of one moment."""
    n_moments = time.max() + 1
    return time * min(n_periods, n_moments) // n_moments
