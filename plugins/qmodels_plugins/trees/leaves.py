"""Reading distributions off the leaves (Meinshausen, 2006).

Each tree shares one unit of mass among the training rows in a query's leaf, by their weights.
The trees' masses add up to a distribution over training rows. Rows are sorted by y, so walking
through them in index order walks up the distribution.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from qmodels_plugins.trees.compiled import inner, kernel, prefetch
from qmodels_plugins.trees.descent import Descent, descend, make_descent
from qmodels_plugins.trees.growing import GOLDEN
from qmodels_plugins.trees.ordering import Tally, enter, find_quantiles, make_tally

NEW_ROW = -1
_ROWS_PER_CACHE_LINE = 16


class Trees(NamedTuple):
    nodes: np.ndarray  # Those of all trees, end to end.
    starts: np.ndarray  # Where each tree's nodes start, and where the last one's end.
    members: np.ndarray  # (trees, rows)
    in_bag: np.ndarray  # (trees, rows / 8), a bit for each row


class Neighbours(NamedTuple):
    """What the leaves hold of each training row, in rising order of y."""

    y: np.ndarray
    weights: np.ndarray  # Empty if they are all equal.
    groups: np.ndarray  # Each row is its own group, unless the user gave some.


class Queries(NamedTuple):
    codes: np.ndarray
    #: The training row that each query is, or NEW_ROW. A training row is read out of bag: from the
    #: trees that did not grow on it, and without the rows of its own group.
    rows: np.ndarray
    y: np.ndarray  # Where to evaluate the distribution function.


class Readings(NamedTuple):
    """NaN throughout for a training row that no tree left out."""

    quantiles: np.ndarray
    mean: np.ndarray
    below: np.ndarray  # P(Y < y)
    through: np.ndarray  # P(Y <= y)


class _Sampling(NamedTuple):
    """Which rows of a node are read."""

    limit: int
    #: Any start of a leaf is an even sample of it, but a higher node must be read from end to end.
    is_spread: bool


def read_leaves(
    trees: Trees,
    neighbours: Neighbours,
    queries: Queries,
    levels: np.ndarray,
    min_size: int,
    leaf_limit: int,
) -> Readings:
    """Each query's quantiles at `levels`, which must not fall, or with none its other readings.

    A path stops before any node of fewer than `min_size` rows, so one forest can try out every
    leaf size. Of a leaf with more than `leaf_limit` rows, an even sample is read.
    """
    codes, own_rows, probes = queries
    n_queries, (n_trees, n_rows) = len(codes), trees.members.shape
    leaves = np.zeros((n_trees, n_queries, 2), np.int32)
    largest = _find_leaves(trees, own_rows, min_size, make_descent(codes), leaves)
    tally = make_tally(n_rows, n_trees * min(largest, leaf_limit))
    sampling = _Sampling(leaf_limit, min_size > 1)
    readings = Readings(np.full((n_queries, len(levels)), np.nan), *np.full((3, n_queries), np.nan))
    _read(trees.members, neighbours, own_rows, probes, leaves, levels, sampling, tally, readings)
    return readings


@kernel
def _find_leaves(
    trees: Trees, own_rows: np.ndarray, min_size: int, descent: Descent, leaves: np.ndarray
) -> int:
    """Write each query's range of members in each tree, and return the size of the largest."""
    largest, n_rows = 0, trees.members.shape[1]
    for tree in range(len(trees.members)):
        n_walkers = uint64(0)
        for query, row in enumerate(own_rows):
            descent.walkers[n_walkers] = query
            n_walkers += uint64(row == NEW_ROW or not trees.in_bag[tree, row >> 3] >> (row & 7) & 1)
        nodes = trees.nodes[trees.starts[tree] : trees.starts[tree + 1]]
        size = descend(nodes, n_rows, min_size, descent, int64(n_walkers), leaves[tree])
        largest = max(largest, size)
    return largest


@kernel
def _read(
    members: np.ndarray,
    neighbours: Neighbours,
    own_rows: np.ndarray,
    probes: np.ndarray,
    leaves: np.ndarray,
    levels: np.ndarray,
    sampling: _Sampling,
    tally: Tally,
    readings: Readings,
) -> None:
    for query, own_row in enumerate(own_rows):
        own_group = NEW_ROW if own_row == NEW_ROW else int64(neighbours.groups[own_row])
        probe, coming = probes[query], min(query + 1, len(own_rows) - 1)
        n_trees, n_entries = 0, uint64(0)
        mean = below = through = 0.0
        for tree in range(len(members)):
            # Leaves lie far apart in memory: fetch the next query's while this one is worked on.
            ahead = tree * members.shape[1] + leaves[tree, coming, 0]
            prefetch(members, ahead)
            prefetch(members, ahead + _ROWS_PER_CACHE_LINE - 1)
            start, stop, step = _sample(leaves[tree, query], tree, sampling)
            rows = members[tree, start:stop:step]
            total = _total_weight(rows, neighbours, own_group)
            if total == 0:
                continue
            n_trees += 1
            if len(levels):
                share = 1 / total
                for position in range(len(rows)):
                    row = rows[position]
                    n_entries += uint64(1)
                    enter(tally, n_entries, row, share * _weight(row, neighbours, own_group))
            else:
                sums = _sum_up(rows, neighbours, own_group, probe)
                mean += sums[0] / total
                below += sums[1] / total
                through += sums[2] / total
        if n_trees and len(levels):
            find_quantiles(tally, n_trees, neighbours.y, levels, readings.quantiles[query])
        elif n_trees:
            readings.mean[query] = mean / n_trees
            readings.below[query], readings.through[query] = below / n_trees, through / n_trees


@inner
def _sample(node: np.ndarray, tree: int, sampling: _Sampling) -> tuple[int, int, int]:
    """The slice of a tree's members to read, from a node's range."""
    start, stop, step = int64(node[0]), int64(node[1]), 1
    if sampling.is_spread and stop - start > sampling.limit:
        step += (stop - start - 1) // sampling.limit
        # Trees start their samples at different rows, so that together they cover the node.
        start += int64(tree * GOLDEN % 1 * step)
    return start, min(stop, start + step * sampling.limit), step


@inner
def _weight(row: int, neighbours: Neighbours, own_group: int) -> float:
    if own_group != NEW_ROW and neighbours.groups[row] == own_group:
        return 0.0
    return neighbours.weights[row] if len(neighbours.weights) else 1.0


@inner
def _total_weight(rows: np.ndarray, neighbours: Neighbours, own_group: int) -> float:
    if own_group == NEW_ROW and len(neighbours.weights) == 0:
        return float(len(rows))
    total = 0.0
    for position in range(len(rows)):
        total += _weight(rows[position], neighbours, own_group)
    return total


@inner
def _sum_up(
    rows: np.ndarray, neighbours: Neighbours, own_group: int, probe: float
) -> tuple[float, float, float]:
    """The weighted sum of y, and the weight of y < probe and of y <= probe."""
    weighted_sum = below = through = 0.0
    for position in range(len(rows)):
        row = rows[position]
        weight, value = _weight(row, neighbours, own_group), neighbours.y[row]
        weighted_sum += weight * value
        below += weight * (value < probe)
        through += weight * (value <= probe)
    return weighted_sum, below, through
