"""Choosing the strength of a penalty by pinball loss on held-out rows."""

from collections.abc import Callable, Iterable

import numpy as np

from qmodels import Rows, make_folds, mean_pinball, track
from qmodels_plugins.linear.problem import Data, Fit

N_FOLDS = 5
# Folds are scored until they hold this many rows.
ENOUGH_TEST_ROWS = 3000


def choose_strength(
    solve: Callable[[Data, float, np.ndarray], Iterable[Fit]],
    strengths: np.ndarray,
    data: Data,
    rows: Rows,
    levels: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """The best of falling `strengths` for `solve(data, strength, levels)`, at up to three levels.

    The search stops once two in a row have failed to improve.
    """
    folds = make_folds(rows, N_FOLDS, rng)[::-1]
    n_scored = 1 + np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), ENOUGH_TEST_ROWS)
    levels = np.unique(np.quantile(levels, [0.15, 0.5, 0.85], method="nearest"))
    losses: list[float] = []
    for strength in track(strengths, "Choosing the penalty"):
        losses.append(0)
        for fold in folds[:n_scored]:
            test, fits = data.take(fold.test), solve(data.take(fold.train), strength, levels)
            predictions = np.column_stack([test.fitted(fit.plane) for fit in fits])
            losses[-1] += test.weights.sum() * mean_pinball(
                test.y, predictions, levels, test.weights
            )
        # Rounding must not choose between strengths that give the same fit.
        best = int(np.argmax(np.array(losses) <= min(losses) * (1 + 1e-6) + 1e-9))
        if best < len(losses) - 2:
            break
    return float(strengths[best])
