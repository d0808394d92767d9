"""Growing one tree.

A forest's rows are sorted by y and every partition is stable, so a node's rows are always in order
of y, and its median and quartiles cost nothing to find.

A split is scored on two signals at once: y itself, and a shape signal that responds to spread or
to skew. Its gain is the sum of squares that it explains of both. Histograms span only the codes
that the node's rows have, so they sharpen as the tree deepens and stay short in small nodes.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int64, uint64

from qmodels_plugins.trees.compiled import (
    RANGE_LANES,
    add_four,
    inner,
    kernel,
    measure_lanes,
    prefetch,
)

LEAF = -1
#: Only splits are stored. A node's rows are a range of the tree's members, cut at `middle`.
NODE = np.dtype(
    [("children", np.int32, 2), ("middle", np.int32), ("column", np.int32), ("cut", np.uint16)],
    align=True,
)

#: Steps of this share of a circle spread evenly round it, however many are taken.
GOLDEN = 0.6180339887

MAX_BINS = 256
_BIN_SLOTS = MAX_BINS + 3
# A code's bin is (code * scale + shift) >> _FRACTION_BITS.
_FRACTION_BITS = 32
_ONE = 1 << _FRACTION_BITS
# Below this many rows, spread and skew are mostly noise.
_MIN_ROWS_FOR_SHAPE = 30
# A large node's rows are scattered beyond the cache, so loops ask for their codes in advance.
_CACHED_ROWS, _ROWS_AHEAD, _CODES_AHEAD = 2048, 8, 32


class Sample(NamedTuple):
    codes: np.ndarray  # (rows, views) uint16, padded for vector reads
    view_pairs: np.ndarray  # (features, 2)
    directions: np.ndarray  # For each view, 1 or -1 if y may only rise or fall with it, else 0.
    y: np.ndarray
    is_sorted: bool  # If not, y must be centred and at about unit scale, and has no shape signal.


class Settings(NamedTuple):
    min_leaf: int
    max_depth: int
    n_features: int  # How many each split tries.
    n_bins: int  # At most MAX_BINS. Few bins make cuts more random, and the forest smoother.
    shape_weight: float


class Tree(NamedTuple):
    nodes: np.ndarray  # The root is first. A tree that is one leaf has none.
    members: np.ndarray  # All training rows, in bag or not, leaf after leaf.


class Scratch(NamedTuple):
    random_state: np.ndarray
    features: np.ndarray
    low: np.ndarray
    high: np.ndarray
    views: np.ndarray
    scales: np.ndarray
    shifts: np.ndarray
    histograms: np.ndarray  # (features tried, bins, [rows, weight, location, shape])
    spill: np.ndarray
    pending: np.ndarray


def make_scratch(sample: Sample, settings: Settings, seed: int) -> Scratch:
    n_rows, n_views = sample.codes.shape
    low, high = np.empty((2, n_views + RANGE_LANES), np.uint16)
    views, scales, shifts = np.empty((3, settings.n_features), np.uint64)
    return Scratch(
        np.array([seed], np.uint64),
        np.arange(len(sample.view_pairs)),
        low,
        high,
        views,
        scales,
        shifts,
        np.zeros((settings.n_features, _BIN_SLOTS, 4), np.float32),
        np.empty(n_rows, np.uint32),
        np.empty((min(n_rows, settings.max_depth) + 2, 7), np.int64),
    )


def grow_tree(sample: Sample, bag_weights: np.ndarray, settings: Settings, seed: int) -> Tree:
    """Grow on the rows whose float32 `bag_weights` are positive, and file all rows in leaves."""
    in_bag = bag_weights > 0
    inside, outside = (np.flatnonzero(mask).astype(np.uint32) for mask in (in_bag, ~in_bag))
    scratch = make_scratch(sample, settings, seed)
    tree = Tree(np.zeros(len(inside) // settings.min_leaf, NODE), np.empty(len(in_bag), np.uint32))
    n_nodes = grow(sample, bag_weights, settings, inside, outside, scratch, tree)
    return Tree(tree.nodes[:n_nodes].copy(), tree.members)


@kernel
def grow(
    sample: Sample,
    weights: np.ndarray,
    settings: Settings,
    inside: np.ndarray,
    outside: np.ndarray,
    scratch: Scratch,
    tree: Tree,
) -> int:
    """Split depth first. A node is a range of the rows in the bag and one of those outside it."""
    pending = scratch.pending
    _store(pending[0], (0, len(inside), 0, len(outside), 0, LEAF, 0))
    n_pending, n_nodes = 1, 0
    while n_pending:
        n_pending -= 1
        start, stop, out_start, out_stop, depth, parent, side = pending[n_pending]
        rows, others = inside[start:stop], outside[out_start:out_stop]
        view, cut = LEAF, 0
        is_mixed = not sample.is_sorted or sample.y[rows[0]] < sample.y[rows[-1]]
        if is_mixed and len(rows) >= 2 * settings.min_leaf and depth < settings.max_depth:
            view, cut = _find_split(sample, weights, settings, rows, scratch)
        if parent != LEAF:
            tree.nodes[parent].children[side] = LEAF if view == LEAF else n_nodes
        if view == LEAF:
            _file_leaf(tree.members[start + out_start :], rows, others, sample.is_sorted, scratch)
            continue

        n_left, gap_start, gap_stop = _partition(rows, sample.codes, view, cut, scratch.spill)
        # Any cut in the gap parts these rows alike. A random one makes the forest interpolate.
        cut = gap_start + random_below(gap_stop - gap_start, scratch.random_state)
        middle = start + n_left
        out_middle = out_start + _partition(others, sample.codes, view, cut, scratch.spill)[0]
        node = tree.nodes[n_nodes]
        node.column, node.cut, node.middle = view, cut, middle + out_middle
        _store(pending[n_pending], (middle, stop, out_middle, out_stop, depth + 1, n_nodes, 1))
        _store(
            pending[n_pending + 1], (start, middle, out_start, out_middle, depth + 1, n_nodes, 0)
        )
        n_pending += 2
        n_nodes += 1
    return n_nodes


@inner
def _find_split(
    sample: Sample, weights: np.ndarray, settings: Settings, rows: np.ndarray, scratch: Scratch
) -> tuple[int, int]:
    """The best view among those tried and the highest code that goes left, or LEAF."""
    for first in range(0, sample.codes.shape[1], RANGE_LANES):
        measure_lanes(sample.codes, rows, first, scratch.low, scratch.high)
    n_bins = min(settings.n_bins, len(rows) + 2)
    n_tried = _draw_views(sample.view_pairs, n_bins, scratch)
    totals = _fill_histograms(sample, weights, settings.shape_weight, rows, n_tried, scratch)
    best_gain, best_view, best_cut = -1.0, LEAF, 0
    for slot in range(n_tried):
        view, scale, shift = scratch.views[slot], scratch.scales[slot], scratch.shifts[slot]
        last_bin = (scratch.high[view] * scale + shift) >> uint64(_FRACTION_BITS)
        histogram, direction = scratch.histograms[slot], sample.directions[view]
        gain, left_bins = _scan(histogram, int64(last_bin), totals, settings.min_leaf, direction)
        # Views often part a small node alike. Rounding must not choose, or units would matter.
        if gain >= 0 and gain > 1.0001 * best_gain:
            best_gain, best_view = gain, int64(view)
            best_cut = (left_bins * _ONE - 1 - int64(shift)) // int64(scale)
    return best_view, best_cut


@inner
def _draw_views(view_pairs: np.ndarray, n_bins: int, scratch: Scratch) -> int:
    """Draw features that vary in the node, one view of each, and lay bins over its range."""
    features, state = scratch.features, scratch.random_state
    n_drawn = 0
    for position in range(len(features)):
        pick = position + random_below(len(features) - position, state)
        features[position], features[pick] = features[pick], features[position]
        coin = random_below(2, state)
        view = view_pairs[features[position], coin]
        if scratch.high[view] == scratch.low[view]:
            view = view_pairs[features[position], 1 - coin]
        low = int64(scratch.low[view])
        span = scratch.high[view] - low
        if span == 0:
            continue
        scale = min(_ONE, int64(n_bins * _ONE / span))
        scratch.views[n_drawn], scratch.scales[n_drawn] = view, scale
        scratch.shifts[n_drawn] = random_below(_ONE, state) - low * scale
        n_drawn += 1
        if n_drawn == len(scratch.views):
            break
    return n_drawn


@inner
def _fill_histograms(
    sample: Sample,
    weights: np.ndarray,
    shape_weight: float,
    rows: np.ndarray,
    n_tried: int,
    scratch: Scratch,
) -> tuple[int, float, float, float]:
    """Add every row to its bin of each view. Returns the node's totals."""
    y, codes = sample.y, sample.codes
    median, unit, spread_factor, skew_factor = 0.0, 1.0, 0.0, 0.0
    if sample.is_sorted:
        median, unit, spread_factor, skew_factor = _describe(y, rows, shape_weight, scratch)
    total_weight = total_location = total_shape = 0.0
    for at, row in enumerate(rows):
        if len(rows) > _CACHED_ROWS:
            upcoming = _start_of_row(codes, rows, at + _ROWS_AHEAD)
            for first in range(0, codes.shape[1] + RANGE_LANES - 1, RANGE_LANES):
                prefetch(codes, upcoming + first)
        weight = weights[row]
        deviation = y[row] - median
        side = (deviation > 0) - (deviation < 0)
        location = weight * unit * deviation
        shape = weight * unit * (spread_factor * abs(deviation) + skew_factor * side)
        total_weight += weight
        total_location += location
        total_shape += shape
        entry = (float32(1), weight, float32(location), float32(shape))
        for slot in range(n_tried):
            scaled = codes[row, scratch.views[slot]] * scratch.scales[slot] + scratch.shifts[slot]
            position = slot * _BIN_SLOTS + int64(scaled >> uint64(_FRACTION_BITS))
            add_four(scratch.histograms, 4 * position, entry)
    return len(rows), total_weight, total_location, total_shape


@inner
def _describe(
    y: np.ndarray, rows: np.ndarray, shape_weight: float, scratch: Scratch
) -> tuple[float, float, float, float]:
    """The node's median, a unit that keeps float32 squares in range, and its shape signal.

    The signal is the distance from the median or, for skew in one node of four, the side of it.
    """
    n_rows = len(rows)
    median, unit = y[rows[n_rows // 2]], 1 / (y[rows[-1]] - y[rows[0]])
    if n_rows < _MIN_ROWS_FOR_SHAPE:
        return median, unit, 0.0, 0.0
    if random_below(4, scratch.random_state):
        return median, unit, shape_weight, 0.0
    return median, unit, 0.0, shape_weight * (y[rows[3 * n_rows // 4]] - y[rows[n_rows // 4]]) / 2


@inner
def _scan(
    histogram: np.ndarray,
    last_bin: int,
    totals: tuple[int, float, float, float],
    min_leaf: int,
    direction: float,
) -> tuple[float, int]:
    """The best gain and how many bins go left for it. Leaves the histogram cleared.

    With centred signals, a cut explains left_sum ** 2 / (left_weight * right_weight) of each.
    """
    n_rows, weight, location, shape = totals
    mean_location, mean_shape = float32(location / weight), float32(shape / weight)
    fewest, most = float32(min_leaf), float32(n_rows - min_leaf)
    # Below this, the right side's weight is float32 rounding.
    least_weight = float32(1e-6 * weight)
    left_rows = left_weight = left_location = left_shape = float32(0)
    best_gain, best_bins = float32(-1), 0
    for position in range(last_bin + 1):
        bin_weight = histogram[position, 1]
        left_rows += histogram[position, 0]
        left_weight += bin_weight
        left_location += histogram[position, 2] - bin_weight * mean_location
        left_shape += histogram[position, 3] - bin_weight * mean_shape
        for signal in range(4):
            histogram[position, signal] = 0
        right_weight = max(float32(weight) - left_weight, least_weight)
        gain = (left_location**2 + left_shape**2) / (left_weight * right_weight)
        # Selects rather than branches: the processor cannot guess where the best cut is.
        is_allowed = (left_rows >= fewest) & (left_rows <= most) & (left_location * direction <= 0)
        gain = gain if is_allowed else float32(-1)
        best_bins = position + 1 if gain > best_gain else best_bins
        best_gain = gain if gain > best_gain else best_gain
    return best_gain, best_bins


@inner
def _partition(
    rows: np.ndarray, codes: np.ndarray, view: int, cut: int, spill: np.ndarray
) -> tuple[int, int, int]:
    """Move rows with codes up to `cut` to the front, keeping their order.

    Returns their number, the highest code on the left and the lowest on the right.
    """
    n_left = n_right = uint64(0)
    # Unsigned differences wrap round, so each minimum sees only the rows of one side.
    left_gap = right_gap = uint64(0xFFFF)
    for position in range(len(rows)):
        prefetch(codes, _start_of_row(codes, rows, position + _CODES_AHEAD) + view)
        row = rows[position]
        code = int64(codes[row, uint64(view)])
        # Writing to both sides and advancing one avoids a branch that is wrong half of the time.
        rows[n_left] = spill[n_right] = row
        n_left += uint64(code <= cut)
        n_right += uint64(code > cut)
        left_gap = min(left_gap, uint64(cut - code))
        right_gap = min(right_gap, uint64(code - cut - 1))
    _store(rows[int64(n_left) :], spill[: int64(n_right)])
    return int64(n_left), cut - int64(left_gap), cut + 1 + int64(right_gap)


@inner
def _start_of_row(codes: np.ndarray, rows: np.ndarray, position: int) -> int:
    """The flat index of the codes of `rows[position]`, or of the last row past the end."""
    return rows[min(position, len(rows) - 1)] * codes.shape[1]


@inner
def _file_leaf(
    members: np.ndarray, rows: np.ndarray, others: np.ndarray, is_sorted: bool, scratch: Scratch
) -> None:
    """List a leaf's rows. Sorted ones are so ordered that any start is an even sample of them."""
    size, source, step = len(rows) + len(others), 0, 1
    if is_sorted:
        # The generator is read but not advanced: how a leaf is filed must not change the splits.
        source, step = int64(scratch.random_state[0] >> uint64(32)) % size, _even_step(size)
    for position in range(size):
        members[position] = rows[source] if source < len(rows) else others[source - len(rows)]
        source += step if source + step < size else step - size


@inner
def _even_step(size: int) -> int:
    """The first step from the golden one that visits every row. `math.gcd` compiles slowly."""
    step = int64(GOLDEN * size + 0.5)
    while True:
        divisor, remainder = size, step
        while remainder:
            divisor, remainder = remainder, divisor % remainder
        if divisor == 1:
            return step
        step += 1


@inner
def _store(destination: np.ndarray, values: np.ndarray | tuple[int, ...]) -> None:
    """A slice assignment, which numba would take seconds to compile."""
    for position in range(len(values)):
        destination[position] = values[position]


@inner
def random_below(bound: int, state: np.ndarray) -> int:
    """A draw from 0 to bound - 1, for a bound up to 2 ** 32, from Knuth's 64-bit generator."""
    state[0] = state[0] * uint64(6364136223846793005) + uint64(1442695040888963407)
    return int64(((state[0] >> uint64(32)) * uint64(bound)) >> uint64(32))
