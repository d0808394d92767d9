"""What a tree model can validate on."""

import numpy as np

from qmodels import Rows, make_folds


def splittable(rows: Rows) -> Rows:
    """The rows without groups or times that leave nothing to hold out, such as a single moment."""
    if rows.groups is not None and not rows.groups.any():
        rows = rows._replace(groups=None)
    if rows.time is not None and not make_folds(rows, 3, np.random.default_rng(0)):
        rows = rows._replace(time=None)
    return rows
