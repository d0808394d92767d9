"""Sending many rows down a tree together.

Each node parts the rows that reach it, as it did in growing. That reads a node once for all of
them, and takes no branch that depends on one row.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from qmodels_plugins.trees.compiled import inner
from qmodels_plugins.trees.growing import LEAF


class Descent(NamedTuple):
    codes: np.ndarray  # (views, queries)
    walkers: np.ndarray  # The queries to send down.
    pending: np.ndarray  # A node, its range of members, and the range of walkers that reach it.


def make_descent(codes: np.ndarray) -> Descent:
    """For all the rows of (queries, views) codes."""
    walkers = np.arange(len(codes), dtype=np.uint32)
    return Descent(np.array(codes.T, order="C"), walkers, np.empty((len(codes) + 1, 5), np.int64))


@inner
def descend(
    nodes: np.ndarray,
    n_members: int,
    min_size: int,
    descent: Descent,
    n_walkers: int,
    ranges: np.ndarray,
) -> int:
    """Write each walker's range of members, and return the size of the largest.

    A path stops before any node of fewer than `min_size` members. Walkers are left shuffled.
    """
    walkers, pending = descent.walkers, descent.pending
    _put(pending[0], 0 if len(nodes) else LEAF, 0, n_members, 0, n_walkers)
    n_pending, largest = 1, 0
    while n_pending:
        n_pending -= 1
        task = pending[n_pending]
        position, start, stop, first, last = task[0], task[1], task[2], task[3], task[4]
        if position == LEAF:
            for walker in range(uint64(first), uint64(last)):
                ranges[walkers[walker], 0], ranges[walkers[walker], 1] = start, stop
            largest = max(largest, stop - start)
            continue
        node = nodes[position]
        border = _part(walkers, first, last, descent.codes[node.column], node.cut)
        for side in (1, 0):
            low, high = (int64(node.middle), stop) if side else (start, int64(node.middle))
            child = int64(node.children[side])
            if high - low < min_size:
                child, low, high = LEAF, start, stop
            begin, end = (border, last) if side else (first, border)
            _put(pending[n_pending], child, low, high, begin, end)
            n_pending += begin < end
    return largest


@inner
def _part(walkers: np.ndarray, first: int, last: int, codes: np.ndarray, cut: int) -> int:
    """Move those with codes up to `cut` to the front of the range. Returns where they end."""
    border = uint64(first)
    for position in range(uint64(first), uint64(last)):
        walker = walkers[position]
        walkers[position], walkers[border] = walkers[border], walker
        border += uint64(codes[walker] <= cut)
    return int64(border)


@inner
def _put(task: np.ndarray, position: int, start: int, stop: int, first: int, last: int) -> None:
    task[0], task[1], task[2], task[3], task[4] = position, start, stop, first, last
