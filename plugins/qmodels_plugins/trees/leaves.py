"""Reading distributions off the leaves (Meinshausen, 2006).

Each tree shares one unit of mass among the training rows in a query's leaf, by their weights.
The trees' masses add up to a distribution over training rows. Rows are sorted by y, so walking
through them in index order walks up the distribution.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from qmodels import LEVEL_SLACK
from qmodels_plugins.trees.compiled import inner, kernel, lowest_set_bit, prefetch
from qmodels_plugins.trees.growing import LEAF

NEW_ROW = -1
_N_BUCKETS = 256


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


class _Entries(NamedTuple):
    """One query's training rows, once for each leaf that they share, and scratch to order them."""

    rows: np.ndarray
    masses: np.ndarray
    previous: np.ndarray  # The entry before this one in its bucket, counting from 1.
    last: np.ndarray  # Each bucket's last entry, likewise.
    bucket_masses: np.ndarray
    row_masses: np.ndarray  # Within one bucket.
    touched: np.ndarray  # A bit for each row that has mass.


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
    n_queries, (n_trees, n_rows) = len(queries.codes), trees.members.shape
    leaves = np.empty((n_trees, n_queries, 2), np.int32)
    _find_leaves(trees, queries, min_size, np.empty((n_queries, 2), np.uint32), leaves)
    n_entries = np.minimum(leaves[..., 1] - leaves[..., 0], leaf_limit).sum(axis=0).max(initial=0)
    widest_bucket = 2 * n_rows // _N_BUCKETS + 1
    entries = _Entries(
        np.empty(n_entries, np.uint32),
        np.empty(n_entries),
        np.empty(n_entries, np.uint32),
        np.zeros(_N_BUCKETS, np.uint32),
        np.zeros(_N_BUCKETS),
        np.zeros(widest_bucket),
        np.zeros(widest_bucket // 64 + 1, np.uint64),
    )
    readings = Readings(np.full((n_queries, len(levels)), np.nan), *np.full((3, n_queries), np.nan))
    _read(trees.members, neighbours, queries, leaves, levels, leaf_limit, entries, readings)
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


@inner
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
    entries: _Entries,
    readings: Readings,
) -> None:
    for query, row in enumerate(queries.rows):
        # Leaves lie far apart in memory: fetch the next query's while this one is worked on.
        for tree in range(len(members) if query + 1 < len(queries.rows) else 0):
            prefetch(members, tree * members.shape[1] + leaves[tree, query + 1, 0])
        own_group = NEW_ROW if row == NEW_ROW else int64(neighbours.groups[row])
        n_entries, total = _gather(
            members, leaves[:, query], leaf_limit, neighbours, own_group, entries
        )
        if total and len(levels):
            shift, first_row = _fill_buckets(entries, n_entries)
            out = readings.quantiles[query]
            _find_quantiles(entries, shift, first_row, total, neighbours.y, levels, out)
        elif total:
            summary = _summarise(entries, n_entries, neighbours.y, queries.y[query])
            readings.mean[query], readings.below[query], readings.through[query] = summary


@inner
def _gather(
    members: np.ndarray,
    leaves: np.ndarray,
    leaf_limit: int,
    neighbours: Neighbours,
    own_group: int,
    entries: _Entries,
) -> tuple[int, int]:
    """List the leaves' rows with their masses. Returns the entries and the trees that count."""
    rows, masses, weights, groups = (
        entries.rows,
        entries.masses,
        neighbours.weights,
        neighbours.groups,
    )
    n_entries, n_trees = uint64(0), 0
    for tree in range(len(members)):
        position, stop, step = uint64(leaves[tree, 0]), uint64(leaves[tree, 1]), uint64(1)
        if stop - position > uint64(leaf_limit):
            step += (stop - position - uint64(1)) // uint64(leaf_limit)
            # Trees start their samples at different rows, so that together they cover the leaf.
            position += uint64(tree * 0.6180339887 % 1 * step)
        first, total = n_entries, 0.0
        while position < stop:
            row = rows[n_entries] = members[tree, position]
            n_entries += uint64(own_group == NEW_ROW or groups[row] != own_group)
            position += step
        if len(weights):
            for entry in range(first, n_entries):
                total += weights[rows[entry]]
            for entry in range(first, n_entries):
                masses[entry] = weights[rows[entry]] / total
        else:
            for entry in range(first, n_entries):
                masses[entry] = 1 / (n_entries - first)
        n_trees += n_entries > first
    return int64(n_entries), n_trees


@inner
def _summarise(
    entries: _Entries, n_entries: int, y: np.ndarray, probe: float
) -> tuple[float, float, float]:
    """The mean, P(Y < probe) and P(Y <= probe)."""
    total = weighted_sum = below = through = 0.0
    for entry in range(n_entries):
        mass, value = entries.masses[entry], y[entries.rows[entry]]
        total += mass
        weighted_sum += mass * value
        below += mass * (value < probe)
        through += mass * (value <= probe)
    return weighted_sum / total, below / total, through / total


@inner
def _fill_buckets(entries: _Entries, n_entries: int) -> tuple[int, int]:
    """Chain the entries into buckets of 2 ** shift rows. Returns the shift and the first row."""
    low = high = entries.rows[0]
    for entry in range(n_entries):
        low, high = min(low, entries.rows[entry]), max(high, entries.rows[entry])
    shift = 0
    while int64(high - low) >> shift >= _N_BUCKETS:
        shift += 1
    for entry in range(n_entries):
        bucket = uint64(entries.rows[entry] - low) >> uint64(shift)
        entries.bucket_masses[bucket] += entries.masses[entry]
        entries.previous[entry], entries.last[bucket] = entries.last[bucket], entry + 1
    return shift, int64(low)


@inner
def _find_quantiles(
    entries: _Entries,
    shift: int,
    first_row: int,
    total: int,
    y: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
) -> None:
    """Walk up the buckets and clear them. Only one that holds a quantile is put in order."""
    row_masses, touched = entries.row_masses, entries.touched
    cumulative, n_found = 0.0, 0
    # Short of 1 by more than rounding, so that the last level is always reached.
    wanted = (levels[0] - LEVEL_SLACK) * total
    for bucket in range(_N_BUCKETS):
        entry, bucket_mass = entries.last[bucket], entries.bucket_masses[bucket]
        entries.last[bucket] = entries.bucket_masses[bucket] = 0
        if cumulative + bucket_mass < wanted:
            cumulative += bucket_mass
            continue
        while entry:
            offset = uint64(entries.rows[entry - 1] - first_row - (bucket << shift))
            row_masses[offset] += entries.masses[entry - 1]
            touched[offset >> uint64(6)] |= uint64(1) << (offset & uint64(63))
            entry = entries.previous[entry - 1]
        # The bit set yields the rows in order, with no sort.
        for block in range(((1 << shift) + 63) // 64):
            while touched[block]:
                place = 64 * block + lowest_set_bit(touched[block])
                touched[block] &= touched[block] - uint64(1)
                cumulative += row_masses[place]
                row_masses[place] = 0
                while cumulative >= wanted:
                    out[n_found] = y[first_row + (bucket << shift) + place]
                    n_found += 1
                    is_done = n_found == len(levels)
                    wanted = np.inf if is_done else (levels[n_found] - LEVEL_SLACK) * total
