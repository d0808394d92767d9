"""The passes over all rows, each of which reads X from memory once."""

import numpy as np

from qmodels_plugins.compiling import finite_kernel

# Rows go in blocks, so that the sums find X still in the cache after the residuals have read it.
# Columns go in fours, which halves the loads for each product.
BLOCK = 1024


@finite_kernel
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
    n_grouped = len(columns) // 4 * 4
    for start in range(0, len(y), BLOCK):
        stop = min(start + BLOCK, len(y))
        _find_residuals(columns, start, y[start:stop], plane, residuals)
        _find_near(residuals, reach[start:stop], width, distances[start:], is_near[start:])
        _weigh_sides(residuals, is_near[start:stop], weights[start:], above, below, sums[:, 0])
        for column in range(0, n_grouped, 4):
            group = columns[column : column + 4]
            _add_sides_of_four(group, start, above[: stop - start], below, sums[:, 1 + column :])
        for column in range(n_grouped, len(columns)):
            _add_sides(columns[column][start:stop], above, below, sums[:, 1 + column])
        _add_sides(y[start:stop], above, below, sums[:, -1])


@finite_kernel
def squared_lengths(
    columns: np.ndarray, axes: np.ndarray, n_used: np.ndarray, squares: np.ndarray
) -> None:
    """Each row's squared length in the coordinates whose planes are the rows of `axes`.

    An axis involves only its first `n_used` columns, which halves the work.
    """
    size = BLOCK // 2
    zeros, values = np.zeros(size), np.empty(size)
    for start in range(0, len(squares), size):
        block = squares[start : start + size]
        for axis in range(len(axes)):
            used = columns[: min((n_used[axis] + 3) // 4 * 4, len(columns))]
            _find_residuals(used, start, zeros[: len(block)], axes[axis], values)
            for row in range(len(block)):
                block[row] += values[row] ** 2


@finite_kernel
def _find_residuals(
    columns: np.ndarray, start: int, y: np.ndarray, plane: np.ndarray, residuals: np.ndarray
) -> None:
    for row in range(len(y)):
        residuals[row] = y[row] - plane[0]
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


@finite_kernel
def _find_near(
    residuals: np.ndarray, reach: np.ndarray, width: float, distances: np.ndarray, near: np.ndarray
) -> None:
    for row in range(len(reach)):
        distance = residuals[row] / reach[row]
        distances[row] = distance
        near[row] |= abs(distance) <= width


@finite_kernel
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


@finite_kernel
def _add_sides(values: np.ndarray, above: np.ndarray, below: np.ndarray, sums: np.ndarray) -> None:
    sum_above = sum_below = 0.0
    for row in range(len(values)):
        sum_above += values[row] * above[row]
        sum_below += values[row] * below[row]
    sums[0] += sum_above
    sums[1] += sum_below


@finite_kernel
def _add_sides_of_four(
    columns: np.ndarray, start: int, above: np.ndarray, below: np.ndarray, sums: np.ndarray
) -> None:
    a, b, c, d = columns[0][start:], columns[1][start:], columns[2][start:], columns[3][start:]
    a_above = b_above = c_above = d_above = a_below = b_below = c_below = d_below = 0.0
    for row in range(len(above)):
        a_above, a_below = a_above + a[row] * above[row], a_below + a[row] * below[row]
        b_above, b_below = b_above + b[row] * above[row], b_below + b[row] * below[row]
        c_above, c_below = c_above + c[row] * above[row], c_below + c[row] * below[row]
        d_above, d_below = d_above + d[row] * above[row], d_below + d[row] * below[row]
    for column, total in enumerate((a_above, b_above, c_above, d_above)):
        sums[0, column] += total
    for column, total in enumerate((a_below, b_below, c_below, d_below)):
        sums[1, column] += total
