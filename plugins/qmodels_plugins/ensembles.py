"""What held-out errors of single members say about the errors of their average."""

import numpy as np

from qmodels_plugins.scaling import tamed_sizes

# However little the members agree, at least this share of the variance is taken to remain.
LEAST_VARIANCE = 0.5


def averaging_gain(errors: np.ndarray, held_out: np.ndarray, weights: np.ndarray) -> float:
    """The size of the average's errors over that of one member's, from (members, rows) errors.

    Averaging removes the part of an error on which members disagree. That shows only on rows that
    several have fitted, where both disagreement and error are too small. Against the held-out
    error it would understate the gain, and against the fitted error overstate it, so it is set
    against their geometric mean.
    """
    if (~held_out).sum(axis=0).min() < 2:
        return 1.0
    limit = tamed_sizes(np.mean(errors, axis=0, where=held_out), weights).max()
    errors = errors.clip(-limit, limit) / (limit or 1.0)
    disagreement = weights @ np.var(errors, axis=0, ddof=1, where=~held_out)
    unseen, seen = (weights @ np.mean(errors**2, 0, where=mask) for mask in (held_out, ~held_out))
    if not disagreement * unseen:
        return 1.0
    removed = (1 - 1 / len(errors)) * disagreement / np.sqrt(unseen * seen)
    return float(np.sqrt(max(1 - removed, LEAST_VARIANCE)))
