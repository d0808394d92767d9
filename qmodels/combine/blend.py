"""A convex blend of several models' quantiles, weighted and corrected on held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # It loads scipy.optimize on first use, which `qmodels predict` need not wait for.

from qmodels.data.rows import Rows
from qmodels.model.correction import Correction
from qmodels.model.loss import pinball
from qmodels.model.scaling import TargetScale
from qmodels.threads import one_thread

WEIGHING_ROWS = 20_000
# A member with less weight is dropped: it would cost time and change nothing.
LEAST_WEIGHT = 0.02


@dataclass(frozen=True)
class Blend:
    """It works on the scaled target, where a blend that lands near a tie is put back on it."""

    target: TargetScale
    weights: np.ndarray
    correction: Correction | None

    @classmethod
    @one_thread()
    def learn(
        cls, held_out: np.ndarray, rows: Rows, levels: np.ndarray, rng: np.random.Generator
    ) -> Self:
        """From (members, rows, levels) quantiles, which are NaN for rows that a member fitted."""
        target = TargetScale.learn(rows)
        tested = rng.permutation(np.flatnonzero(~np.isnan(held_out).any(axis=(0, 2))))
        if len(tested) == 0:
            return cls(target, np.full(len(held_out), 1 / len(held_out)), None)
        tested = tested[:WEIGHING_ROWS]
        scaled, rows = target.apply(held_out[:, tested]), rows.take(tested)
        rows = rows._replace(y=target.apply(rows.y))
        weights = convex_weights(scaled, rows, levels)
        weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
        weights /= weights.sum()
        # Averaging removes some of each member's error but none of its width, so this narrows.
        return cls(
            target, weights, Correction.learn(np.tensordot(weights, scaled, 1), rows, levels)
        )

    @one_thread()
    def apply(self, quantiles: np.ndarray) -> np.ndarray:
        """Blend the (members, rows, levels) quantiles of the members that have weight."""
        blended = np.tensordot(self.weights[self.weights > 0], self.target.apply(quantiles), 1)
        return self.target.restore(self.correction.apply(blended) if self.correction else blended)


def convex_weights(quantiles: np.ndarray, rows: Rows, levels: np.ndarray) -> np.ndarray:
    """The weights, at least 0 and summing to 1, whose blend has the least pinball loss."""
    start = np.full(len(quantiles), 1 / len(quantiles))
    # Counted from the best member's, the loss is not swamped by a wild target that all miss.
    losses = [pinball(rows.y, member, levels).sum(axis=1) for member in quantiles]
    best = int(np.argmin([rows.weights @ loss for loss in losses]))
    unit = rows.weights @ np.abs(quantiles - quantiles[best]).sum(axis=2).mean(axis=0)
    if unit == 0:
        return start

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        blended = np.tensordot(weights, quantiles, 1)
        excess = rows.weights @ (pinball(rows.y, blended, levels).sum(axis=1) - losses[best])
        slopes = rows.weights[:, None] * ((rows.y[:, None] < blended) - levels)
        return excess / unit, np.tensordot(quantiles - blended, slopes, 2) / unit

    total = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
    bounds = [(0, 1)] * len(start)
    found = scipy.optimize.minimize(
        loss_and_gradient, start, method="SLSQP", jac=True, bounds=bounds, constraints=total
    )
    # The loss has corners, where the search can stall short of a lone best member.
    return found.x.clip(0) if found.fun < 0 else np.eye(len(start))[best]
