"""The interior-point method's work on each row, in loops that make no temporary arrays.

A point has four rows: the share a, its complement 1 - a, and the slacks below and above. A step has
three, since the complement moves against the share. `aims` are the changes that the two slacks
would make if the share stayed put, and `shift` is how far the plane's step moves each row.
"""

import numpy as np

from qmodels_plugins.compiling import finite_kernel

SHARE, COMPLEMENT, BELOW, ABOVE = range(4)


@finite_kernel
def centre(residuals: np.ndarray, weights: np.ndarray, boldness: float, point: np.ndarray) -> float:
    """Choose shares and slacks that match the residuals, and return their barrier."""
    typical = products = 0.0
    for row in range(len(residuals)):
        typical += weights[row] * min(abs(residuals[row]), 1.0)
    typical = boldness * max(0.3 * typical / weights.sum(), 1e-6)
    for row in range(len(residuals)):
        size = abs(residuals[row])
        # A far row starts less sure of its side, or its crossing would cut every step short.
        product = max(typical, min(0.01 * size, 100.0))
        # Solving product / (1 - a) - product / a = residual, in a form that does not cancel.
        smaller = product + 2 * product**2 / (size + np.sqrt(size**2 + 4 * product**2))
        below, above = smaller + max(-residuals[row], 0.0), smaller + max(residuals[row], 0.0)
        point[SHARE, row], point[COMPLEMENT, row] = product / below, product / above
        point[BELOW, row], point[ABOVE, row] = below, above
        products += weights[row] * product
    return products / weights.sum()


@finite_kernel
def prepare_predictor(
    point: np.ndarray,
    weights: np.ndarray,
    levels: np.ndarray,
    aims: np.ndarray,
    forces: np.ndarray,
    row_scales: np.ndarray,
) -> None:
    """Aim at a barrier of 0, and find each row's part in the Newton equations."""
    for side in range(2):
        for row in range(len(weights)):
            aims[side, row] = -point[BELOW + side, row]
    for row in range(len(weights)):
        row_scales[row] = np.sqrt(weights[row] * _freedom(point, row))
    _find_forces(point, weights, levels, aims, forces)


@finite_kernel
def prepare_corrector(
    point: np.ndarray,
    weights: np.ndarray,
    levels: np.ndarray,
    aims: np.ndarray,
    forces: np.ndarray,
    step: np.ndarray,
    shift: np.ndarray,
    barrier: float,
) -> float:
    """Aim at a barrier that is the lower the further the predictor got, less its curvature.

    Returns the share of the barrier that the predictor would leave.
    """
    share_length, slack_length = _find_step(point, aims, shift, step, 1.0)
    left = min(_barrier(point, weights, step, share_length, slack_length) / barrier, 1.0)
    target = barrier * left**3
    # The curvature of a whole step misleads when only a sliver of it can be taken.
    trust = min(3 * np.sqrt(share_length * slack_length), 1.0)
    for side in range(2):
        factor = trust * (1.0 - 2.0 * side)
        for row in range(len(weights)):
            product = target - factor * step[0, row] * step[1 + side, row]
            aims[side, row] = product / point[side, row] - point[BELOW + side, row]
    _find_forces(point, weights, levels, aims, forces)
    return left


@finite_kernel
def advance(
    point: np.ndarray,
    weights: np.ndarray,
    aims: np.ndarray,
    step: np.ndarray,
    shift: np.ndarray,
    fraction: float,
    in_lockstep: bool,
) -> tuple[float, float]:
    """Go up to `fraction` of the way to the boundary. Returns the length and the new barrier."""
    share_length, slack_length = _find_step(point, aims, shift, step, fraction)
    if in_lockstep:
        share_length = slack_length = min(share_length, slack_length)
    barrier = _barrier(point, weights, step, share_length, slack_length)
    _add(point[SHARE], share_length, step[0])
    _add(point[COMPLEMENT], -share_length, step[0])
    _add(point[BELOW], slack_length, step[1])
    _add(point[ABOVE], slack_length, step[2])
    return slack_length, barrier


@finite_kernel
def narrow_gram(columns: np.ndarray, row_scales: np.ndarray) -> np.ndarray:
    """The upper triangle of `gram`. With few columns, BLAS mostly spends its time packing."""
    products, scaled = np.zeros((len(columns), len(columns))), np.empty(len(row_scales))
    for first in range(len(columns)):
        for row in range(len(scaled)):
            scaled[row] = columns[first, row] * row_scales[row] ** 2
        for second in range(first, len(columns)):
            total = 0.0
            for row in range(len(scaled)):
                total += scaled[row] * columns[second, row]
            products[first, second] = total
    return products


@finite_kernel
def sparse_gram(
    starts: np.ndarray, columns: np.ndarray, cells: np.ndarray, row_scales: np.ndarray, width: int
) -> np.ndarray:
    """The upper triangle of `gram`, from the arrays of a CSR matrix with sorted columns."""
    products = np.zeros((width, width))
    for row in range(len(row_scales)):
        # Unsigned indices spare the check for negative ones.
        stop = np.uint64(starts[row + 1])
        for first in range(np.uint64(starts[row]), stop):
            line, scaled = products[np.uint64(columns[first])], cells[first] * row_scales[row] ** 2
            for second in range(first, stop):
                line[np.uint64(columns[second])] += scaled * cells[second]
    return products


@finite_kernel
def _freedom(point: np.ndarray, row: int) -> float:
    """How fast the row's share follows its residual."""
    share, complement = point[SHARE, row], point[COMPLEMENT, row]
    return share * complement / (point[BELOW, row] * complement + point[ABOVE, row] * share)


@finite_kernel
def _find_forces(
    point: np.ndarray, weights: np.ndarray, levels: np.ndarray, aims: np.ndarray, forces: np.ndarray
) -> None:
    for row in range(len(weights)):
        pull = _freedom(point, row) * (aims[0, row] - aims[1, row])
        forces[row] = weights[row] * (pull + levels[row] - point[COMPLEMENT, row])


@finite_kernel
def _find_step(
    point: np.ndarray, aims: np.ndarray, shift: np.ndarray, step: np.ndarray, fraction: float
) -> tuple[float, float]:
    """Fill in the step, and return the lengths that the shares and the slacks have room for."""
    for row in range(len(shift)):
        step[0, row] = _freedom(point, row) * (aims[0, row] - aims[1, row] - shift[row])
    for side in range(2):
        sign = 1.0 - 2.0 * side
        for row in range(len(shift)):
            ratio = point[BELOW + side, row] / point[side, row]
            step[1 + side, row] = aims[side, row] - sign * ratio * step[0, row]
    shares = max(_fall(point[SHARE], 1.0, step[0]), _fall(point[COMPLEMENT], -1.0, step[0]))
    slacks = max(_fall(point[BELOW], 1.0, step[1]), _fall(point[ABOVE], 1.0, step[2]))
    return fraction / max(shares, fraction), fraction / max(slacks, fraction)


@finite_kernel
def _fall(values: np.ndarray, sign: float, changes: np.ndarray) -> float:
    """The largest share of itself that any value would lose."""
    # Positive floats order as their bits do, and only a maximum of integers is vectorised.
    fastest = np.int64(0)
    for row in range(len(values)):
        fastest = max(fastest, np.float64(-sign * changes[row] / values[row]).view(np.int64))
    return np.int64(fastest).view(np.float64)


@finite_kernel
def _barrier(
    point: np.ndarray, weights: np.ndarray, step: np.ndarray, share_step: float, slack_step: float
) -> float:
    """The weighted mean product of share and slack after a step of these lengths."""
    products = total_weight = 0.0
    for row in range(len(weights)):
        moved = share_step * step[0, row]
        below = (point[SHARE, row] + moved) * (point[BELOW, row] + slack_step * step[1, row])
        above = (point[COMPLEMENT, row] - moved) * (point[ABOVE, row] + slack_step * step[2, row])
        products += weights[row] * (below + above)
        total_weight += weights[row]
    return products / (2 * total_weight)


@finite_kernel
def _add(values: np.ndarray, length: float, changes: np.ndarray) -> None:
    for row in range(len(values)):
        values[row] += length * changes[row]
