"""L1-penalised planes, and the choice of the penalty by cross-validation."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from qmodels import Rows
from qmodels_plugins.linear.problem import NEGLIGIBLE, Data, Fit, Penalty
from qmodels_plugins.linear.solver import MAX_COLUMNS, Solver
from qmodels_plugins.linear.tuning import choose_strength

# Up to the first number, columns are solved all at once. Past the second, only as needed.
FEW_COLUMNS, MANY_COLUMNS = 200, 1000


def solve_lasso(
    data: Data, intercept: bool, alphas: np.ndarray, levels: np.ndarray
) -> Iterator[Fit]:
    """Minimise the weighted mean pinball loss + alphas @ |slopes| at each level."""
    n_rows, n_columns = data.X.shape
    costs = alphas * data.weights.sum()
    if n_columns > np.clip(n_rows / 4, FEW_COLUMNS, MANY_COLUMNS):
        is_used = np.zeros(n_columns, bool)
        for level in levels:
            yield (fit := _solve_on_few_columns(data, intercept, costs, level, is_used))
            is_used = np.abs(fit.plane[1:]) > NEGLIGIBLE
        return
    # No loss falls faster than sum |x|, so a column that costs more stays at 0.
    is_used = costs < data.weights @ abs(data.X)
    for fit in _solver(data, intercept, costs, is_used).solve_levels(levels):
        yield _with_unused_columns(fit, is_used)


def _solve_on_few_columns(
    data: Data, intercept: bool, costs: np.ndarray, level: float, is_used: np.ndarray
) -> Fit:
    """Take in columns until none that is left out would lower the loss by more than it costs."""
    is_used, was_dropped = is_used.copy(), np.zeros_like(is_used)
    while True:
        solver = _solver(data, intercept, costs, is_used)
        solution = solver.solve_directly(level)
        gains = np.abs((data.weights * solution.slopes[: len(data.y)]) @ data.X)
        wanted = np.flatnonzero(~is_used & (gains > costs * (1 + 1e-10)))
        if len(wanted) == 0 or not solution.converged:
            return _with_unused_columns(solver.fit(solution), is_used)
        best_first = wanted[np.argsort(costs[wanted] / gains[wanted])]
        # A column that is far from paying its way leaves, but only once, so that the search ends.
        is_idle = is_used & ~was_dropped & (gains < 0.8 * costs)
        is_used, was_dropped = is_used & ~is_idle, was_dropped | is_idle
        room = max(MAX_COLUMNS - is_used.sum(), 1)
        is_used[best_first[: min(max(is_used.sum() // 2, 100), room)]] = True


def _solver(data: Data, intercept: bool, costs: np.ndarray, is_used: np.ndarray) -> Solver:
    X = data.X if is_used.all() else data.X[:, is_used]
    n_used = X.shape[1]
    # |b| is twice the pinball loss of b at the median.
    rows = 2 * (sparse.eye_array if sparse.issparse(X) else np.eye)(n_used, n_used + 1, k=1)
    penalty = Penalty(rows, costs[is_used], np.full(n_used, 0.5))
    return Solver(data._replace(X=X), intercept, penalty if n_used else None)


def _with_unused_columns(fit: Fit, is_used: np.ndarray) -> Fit:
    plane = np.zeros(len(is_used) + 1)
    plane[np.append(True, is_used)] = fit.plane
    return fit._replace(plane=plane)


def column_spreads(data: Data, intercept: bool) -> np.ndarray:
    """Each column's standard deviation, or without an intercept its root mean square."""
    shares = data.weights / data.weights.sum()
    return np.sqrt(np.maximum(shares @ data.X**2 - intercept * (shares @ data.X) ** 2, 0))


def choose_alpha(
    data: Data, rows: Rows, intercept: bool, levels: np.ndarray, rng: np.random.Generator
) -> float:
    """The penalty on standardised columns with the lowest held-out pinball loss."""
    spreads = column_spreads(data, intercept)
    # A useless column's pull on the loss is about 0.5 / sqrt(rows), so the best penalty is near it.
    alphas = 2 / np.sqrt(len(data.y)) / 2.0 ** np.arange(12)

    def solve(part: Data, alpha: float, levels: np.ndarray) -> Iterator[Fit]:
        return solve_lasso(part, intercept, alpha * spreads, levels)

    return choose_strength(solve, alphas, data, rows, levels, rng)
