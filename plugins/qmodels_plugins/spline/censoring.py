"""Planes for a target that often rests on a floor, as rainfall does on 0.

A prediction is max(plane, floor), so it costs nothing for a plane to dive below the floor. Plain
quantile regression charges for that, which bends the plane up until it hovers just above the floor
and denies it any chance. Powell's (1986) estimator minimises the loss of the prediction itself, and
Buchinsky's (1994) iteration seeks it by refitting to the rows where the plane is above the floor.
"""

from collections.abc import Callable

import numpy as np

from qmodels import mean_pinball
from qmodels_plugins.linear.problem import Data, Fit

MAX_REFITS = 4
# A refit must leave out this share of the rows anew, and keep this many for each coefficient.
MIN_CHANGE, ROWS_PER_COEFFICIENT = 0.02, 10
ROUNDING = 1e-9


def censor(fit: Fit, refit: Callable[[Data], Fit], data: Data, floor: float, level: float) -> Fit:
    """Improve on `fit`, the plane of all rows, for as long as the floored loss falls."""

    def loss(candidate: Fit) -> float:
        floored = np.maximum(data.fitted(candidate.plane), floor)
        return mean_pinball(data.y, floored[:, None], np.array([level]), data.weights)

    was_above = np.ones(len(data.y), bool)
    for _ in range(MAX_REFITS):
        is_above = data.fitted(fit.plane) > floor + ROUNDING
        change = np.average(is_above != was_above, weights=data.weights)
        if change < MIN_CHANGE or is_above.sum() < ROWS_PER_COEFFICIENT * len(fit.plane):
            break
        candidate, was_above = refit(data.take(np.flatnonzero(is_above))), is_above
        if not candidate.converged or loss(candidate) > loss(fit) - ROUNDING:
            break
        fit = candidate
    return fit
