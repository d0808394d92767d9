"""One pass over all rows that measures their distances from a plane and sums the far ones."""

import numpy as np

from qmodels_plugins.linear.compiling import kernel

# Rows go in blocks, so that the sums find X still in the cache after the residuals have read it.
BLOCK = 1024


@kernel
def sweep(
    columns: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    plane: np.ndarray,
    reach: np.ndarray,
    width: float,
    distances: np.ndarray,
    is_near: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill in `distances`, and mark those within `width` as near, beside any marked already.

    `sums` gets the weighted sum of [1, X, y] over the other rows above the plane, then below it.
    """
    residuals, above, below = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, len(y), BLOCK):
        stop = min(start + BLOCK, len(y))
        _find_residuals(columns, start, y[start:stop], plane, residuals)
        _find_near(residuals, reach[start:stop], width, distances[start:], is_near[start:])
        _weigh_sides(residuals, is_near[start:stop], weights[start:], above, below, sums[:, 0])
        for column in range(len(columns)):
            _add_sides(columns[column][start:stop], above, below, sums[:, 1 + column])
        _add_sides(y[start:stop], above, below, sums[:, -1])


@kernel
def _find_residuals(
    columns: np.ndarray, start: int, y: np.ndarray, plane: np.ndarray, residuals: np.ndarray
) -> None:
    for row in range(len(y)):
        residuals[row] = y[row] - plane[0]
    # Four columns at a time keep more reads from memory in flight.
    n_grouped = len(columns) // 4 * 4
    for column in range(0, n_grouped, 4):
        first, second = columns[column][start:], columns[column + 1][start:]
        third, fourth = columns[column + 2][start:], columns[column + 3][start:]
        a, b, c, d = plane[column + 1], plane[column + 2], plane[column + 3], plane[column + 4]
        for row in range(len(y)):
            residuals[row] -= a * first[row] + b * second[row] + c * third[row] + d * fourth[row]
    for column in range(n_grouped, len(columns)):
        values, slope = columns[column][start:], plane[column + 1]
        for row in range(len(y)):
            residuals[row] -= slope * values[row]


@kernel
def _find_near(
    residuals: np.ndarray, reach: np.ndarray, width: float, distances: np.ndarray, near: np.ndarray
) -> None:
    for row in range(len(reach)):
        distance = residuals[row] / reach[row]
        distances[row] = distance
        near[row] |= abs(distance) <= width


@kernel
def _weigh_sides(
    residuals: np.ndarray,
    is_near: np.ndarray,
    weights: np.ndarray,
    above: np.ndarray,
    below: np.ndarray,
    sums: np.ndarray,
) -> None:
    sum_above = sum_below = 0.0
    for row in range(len(is_near)):
        weight = weights[row] * (not is_near[row])
        weight_above = weight * (residuals[row] > 0)
        above[row], below[row] = weight_above, weight - weight_above
        sum_above += weight_above
        sum_below += weight - weight_above
    sums[0] += sum_above
    sums[1] += sum_below


@kernel
def _add_sides(values: np.ndarray, above: np.ndarray, below: np.ndarray, sums: np.ndarray) -> None:
    sum_above = sum_below = 0.0
    for row in range(len(values)):
        sum_above += values[row] * above[row]
        sum_below += values[row] * below[row]
    sums[0] += sum_above
    sums[1] += sum_below
