"""Reading distributions off the leaves (Meinshausen, 2006).

Each tree shares one unit of mass among the training rows in a query's leaf, by their weights.
The trees' masses add up to a distribution over training rows. Rows are sorted by y, so walking
through them in index order walks up the distribution.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from qmodels import LEVEL_SLACK
from qmodels_plugins.trees.compiled import kernel, lowest_set_bit
from qmodels_plugins.trees.growing import LEAF

NEW_ROW = -1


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


def read_leaves(
    trees: Trees,
    neighbours: Neighbours,
    queries: Queries,
    levels: np.ndarray,
    min_size: int,
    leaf_limit: int,
) -> Readings:
    """Each query's distribution, summarised. `levels` must not fall.

    A path stops before any node of fewer than `min_size` rows, so one forest can try out every
    leaf size. Of a leaf with more than `leaf_limit` rows, an even sample is read.
    """
    n_queries, (n_trees, n_rows) = len(queries.codes), trees.members.shape
    leaves = np.empty((n_trees, n_queries, 2), np.int32)
    _find_leaves(trees, queries, min_size, np.empty((n_queries, 2), np.uint32), leaves)
    readings = Readings(np.full((n_queries, len(levels)), np.nan), *np.full((3, n_queries), np.nan))
    mass, touched = np.zeros(n_rows), np.zeros(n_rows // 64 + 1, np.uint64)
    _read(trees.members, neighbours, queries, leaves, levels, leaf_limit, mass, touched, readings)
    return readings


@kernel
def _find_leaves(
    trees: Trees, queries: Queries, min_size: int, walkers: np.ndarray, leaves: np.ndarray
) -> None:
    """Write each query's range of members in each tree. One tree at a time stays in the cache."""
    for tree in range(len(trees.members)):
        n_walkers = 0
        for query, row in enumerate(queries.rows):
            is_left_out = row == NEW_ROW or not trees.in_bag[tree, row >> 3] >> (row & 7) & 1
            leaves[tree, query, 0], leaves[tree, query, 1] = 0, trees.members.shape[1] * is_left_out
            walkers[n_walkers, 0], walkers[n_walkers, 1] = query, 0
            n_walkers += is_left_out
        nodes = trees.nodes[trees.starts[tree] : trees.starts[tree + 1]]
        descend(nodes, queries.codes, min_size, walkers[:n_walkers], leaves[tree])


@kernel
def descend(
    nodes: np.ndarray, codes: np.ndarray, min_size: int, walkers: np.ndarray, ranges: np.ndarray
) -> None:
    """Walk each (query, node) down to its leaf, narrowing the query's range on the way.

    All walkers take one step before any takes the next, so that their memory reads overlap.
    """
    n_walking = len(walkers) if len(nodes) else 0
    while n_walking:
        n_going_on = uint64(0)
        for walker in range(n_walking):
            query, node = walkers[walker, 0], nodes[walkers[walker, 1]]
            side = uint64(codes[query, uint64(node.column)] > node.cut)
            if min_size > 1 and abs(node.middle - ranges[query, side]) < min_size:
                continue
            ranges[query, side ^ uint64(1)] = node.middle
            walkers[n_going_on, 0], walkers[n_going_on, 1] = query, node.children[side]
            n_going_on += uint64(node.children[side] != LEAF)
        n_walking = int64(n_going_on)


@kernel
def _read(
    members: np.ndarray,
    neighbours: Neighbours,
    queries: Queries,
    leaves: np.ndarray,
    levels: np.ndarray,
    leaf_limit: int,
    mass: np.ndarray,
    touched: np.ndarray,
    readings: Readings,
) -> None:
    for query, row in enumerate(queries.rows):
        own_group = NEW_ROW if row == NEW_ROW else neighbours.groups[row]
        n_trees = 0
        for tree in range(len(members)):
            start, stop = leaves[tree, query, 0], leaves[tree, query, 1]
            step = (stop - start - 1) // leaf_limit + 1 if stop - start > leaf_limit else 1
            # Trees start their samples at different rows, so that together they cover the leaf.
            first = start + int64(tree * 0.6180339887 % 1 * step) if step > 1 else start
            n_trees += _spread(members[tree, first:stop:step], neighbours, own_group, mass, touched)
        if n_trees:
            _summarise(
                mass, touched, n_trees, neighbours.y, queries.y[query], levels, readings, query
            )


@kernel
def _spread(
    leaf: np.ndarray, neighbours: Neighbours, own_group: int, mass: np.ndarray, touched: np.ndarray
) -> bool:
    """Share one unit of mass among a leaf's rows. False if it has none outside `own_group`."""
    total = float(len(leaf))
    if own_group != NEW_ROW or len(neighbours.weights):
        total = 0.0
        for row in leaf:
            total += _weight(row, neighbours, own_group)
    if total == 0:
        return False
    share = 1 / total
    for row in leaf:
        mass[row] += share * _weight(row, neighbours, own_group)
        touched[row >> uint64(6)] |= uint64(1) << (row & uint64(63))
    return True


@kernel
def _weight(row: int, neighbours: Neighbours, own_group: int) -> float:
    if own_group != NEW_ROW and neighbours.groups[row] == own_group:
        return 0.0
    return neighbours.weights[row] if len(neighbours.weights) else 1.0


@kernel
def _summarise(
    mass: np.ndarray,
    touched: np.ndarray,
    total: int,
    y: np.ndarray,
    probe: float,
    levels: np.ndarray,
    readings: Readings,
    query: int,
) -> None:
    """Walk up the touched rows and clear them. The bit set yields them in order, with no sort."""
    cumulative = weighted_sum = below = through = highest = 0.0
    n_found = 0
    for block in range(len(touched)):
        while touched[block]:
            row = uint64(64 * block + lowest_set_bit(touched[block]))
            touched[block] &= touched[block] - uint64(1)
            if mass[row] == 0:
                continue
            highest = y[row]
            cumulative += mass[row]
            weighted_sum += mass[row] * highest
            mass[row] = 0
            below = cumulative if highest < probe else below
            through = cumulative if highest <= probe else through
            while n_found < len(levels) and cumulative >= (levels[n_found] - LEVEL_SLACK) * total:
                readings.quantiles[query, n_found] = highest
                n_found += 1
    for level in range(n_found, len(levels)):
        readings.quantiles[query, level] = highest
    readings.mean[query] = weighted_sum / cumulative
    readings.below[query] = below / cumulative
    readings.through[query] = through / cumulative
