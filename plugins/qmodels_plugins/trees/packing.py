"""Trees as a model file holds them, and the checks that let kernels trust them again.

Nodes lie depth first, left before right, so a file says only which children each one has. The
links are made anew on loading, and so cannot form a cycle or point outside their tree.
"""

from typing import Any

import numpy as np

from qmodels_plugins.checking import check_array, check_indices, require
from qmodels_plugins.trees.compiled import kernel
from qmodels_plugins.trees.growing import LEAF, NODE
from qmodels_plugins.trees.leaves import Trees
from qmodels_plugins.trees.rounds import Steps

Packed = dict[str, Any]


def pack_trees(trees: Trees) -> Packed:
    # Apart from the low halves, which are noise, the high halves compress to almost nothing.
    return _pack_nodes(trees.nodes, trees.starts) | {
        "members_low": trees.members.astype(np.uint16),
        "members_high": _narrowed(trees.members >> 16),
        "in_bag": trees.in_bag,
    }


def unpack_trees(packed: Packed, n_rows: int, n_columns: int) -> Trees:
    n_trees = len(packed["starts"]) - 1
    require(n_trees > 0, "a forest has no trees")
    low, high = (
        check_array(packed[name], name, np.unsignedinteger, n_trees, n_rows)
        for name in ("members_low", "members_high")
    )
    members = high.astype(np.uint32, order="C")
    members <<= 16
    members |= low
    check_indices(members, "members", n_rows)
    in_bag = check_array(packed["in_bag"], "in_bag", np.uint8, n_trees, (n_rows + 7) // 8)
    nodes, starts = _unpack_nodes(packed, np.full(n_trees, n_rows), n_columns)
    return Trees(nodes, starts, members, in_bag)


def pack_steps(steps: Steps) -> Packed:
    return _pack_nodes(steps.nodes, steps.node_starts) | {"heights": steps.heights}


def unpack_steps(packed: Packed, n_columns: int) -> Steps:
    n_leaves = np.diff(packed["starts"]) + 1
    nodes, starts = _unpack_nodes(packed, n_leaves, n_columns)
    heights = check_array(packed["heights"], "heights", np.float64, n_leaves.sum())
    return Steps(nodes, starts, heights)


def _pack_nodes(nodes: np.ndarray, starts: np.ndarray) -> Packed:
    fields = {name: _narrowed(nodes[name]) for name in ("column", "cut", "middle")}
    return fields | {"has_children": nodes["children"] != LEAF, "starts": starts.astype(np.int64)}


def _narrowed(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def _unpack_nodes(
    packed: Packed, range_sizes: np.ndarray, n_columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes, and where each tree's start. A tree splits a range of its size into leaves."""
    has_children = check_array(packed["has_children"], "has_children", np.bool, None, 2)
    nodes = np.zeros(len(has_children), NODE)
    starts = check_array(packed["starts"], "starts", np.int64, None)
    check_indices(starts, "starts", len(nodes) + 1)
    sizes = np.diff(starts)
    require(starts[0] == 0 and starts[-1] == len(nodes) and (sizes >= 0).all(), "trees overlap")
    for name in ("column", "cut", "middle"):
        nodes[name] = check_array(packed[name], name, np.unsignedinteger, len(nodes))
    check_indices(nodes["column"], "column", n_columns)
    pending = np.empty((sizes.max(initial=0) + 2, 4), np.int64)
    are_whole = _link(nodes, starts, np.ascontiguousarray(has_children), range_sizes, pending)
    require(are_whole, "a tree's nodes do not fit together")
    return nodes, starts


@kernel
def _link(
    all_nodes: np.ndarray,
    starts: np.ndarray,
    has_children: np.ndarray,
    range_sizes: np.ndarray,
    pending: np.ndarray,
) -> bool:
    """Link each node to its parent. False unless each is called for, and splits its own range."""
    for tree in range(len(range_sizes)):
        nodes = all_nodes[starts[tree] : starts[tree + 1]]
        pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = LEAF, 0, 0, range_sizes[tree]
        n_pending = min(len(nodes), 1)
        for position in range(len(nodes)):
            if n_pending == 0:
                return False
            n_pending -= 1
            parent, side, start, stop = pending[n_pending]
            node = nodes[position]
            if not start < node.middle < stop:
                return False
            if parent != LEAF:
                nodes[parent].children[side] = position
            for side in (1, 0):
                node.children[side] = LEAF
                if has_children[starts[tree] + position, side]:
                    child = pending[n_pending]
                    child[0], child[1] = position, side
                    child[2] = node.middle if side else start
                    child[3] = stop if side else node.middle
                    n_pending += 1
        if n_pending:
            return False
    return True
