"""What a tree model can validate on."""

import numpy as np

from qmodels import Rows, make_folds

# A fold holds about this share of the weight.
FOLD_SHARE = 0.2


def splittable(rows: Rows) -> Rows:
    """The rows without groups or times that leave nothing to hold out, such as a single moment."""
    if rows.groups is not None and not rows.groups.any():
        rows = rows._replace(groups=None)
    if rows.time is not None and not make_folds(rows, 3, np.random.default_rng(0)):
        rows = rows._replace(time=None)
    return rows


def outweighs_a_fold(weights: np.ndarray) -> np.ndarray:
    """Whether each row stands for so many ordinary ones that no fold could hold them all out."""
    return weights - np.median(weights) > FOLD_SHARE * weights.sum()
