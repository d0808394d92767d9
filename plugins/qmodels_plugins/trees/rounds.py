"""Rounds of boosting: a small tree on the residuals, and a short step along it.

The loss is Huber's, minimised by reweighting: a row further than `corner` from its prediction has
its weight cut in proportion, so no wild target can pull harder than an ordinary one.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from qmodels_plugins.trees.compiled import inner, kernel
from qmodels_plugins.trees.descent import Descent, descend, make_descent
from qmodels_plugins.trees.growing import (
    LEAF,
    NODE,
    Sample,
    Scratch,
    Settings,
    Tree,
    grow,
    make_scratch,
    random_below,
)

# Each tree's splits are chosen on a random half of the rows; its steps, on all of them.
ROW_PERCENT = 50
# Pulls the steps of small leaves towards 0.
PRIOR_WEIGHT = 0.5


class Schedule(NamedTuple):
    n_rounds: int
    rate: float
    corner: float


class Steps(NamedTuple):
    """Trees end to end. Their nodes' ranges count leaves rather than rows."""

    nodes: np.ndarray
    node_starts: np.ndarray
    heights: np.ndarray  # The step of each leaf. A tree has one more leaf than nodes.

    @classmethod
    def join(cls, parts: list[Steps]) -> Steps:
        sizes = np.concatenate([[0], *(np.diff(part.node_starts) for part in parts)])
        nodes = np.concatenate([np.empty(0, NODE), *(part.nodes for part in parts)])
        return cls(nodes, sizes.cumsum(), np.concatenate([[], *(part.heights for part in parts)]))

    @property
    def n_trees(self) -> int:
        return len(self.node_starts) - 1


class Fit(NamedTuple):
    y: np.ndarray
    weights: np.ndarray  # 0 for held-out rows.
    predictions: np.ndarray


class _Work(NamedTuple):
    weights: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    members: np.ndarray
    sums: np.ndarray  # Running totals of weight and of weighted residual, in the members' order.
    pending: np.ndarray


def run_rounds(
    sample: Sample, fit: Fit, settings: Settings, schedule: Schedule, seed: int
) -> Steps:
    """Grow the schedule's trees, and move `fit.predictions` along, held-out rows included."""
    n_rows, n_rounds = len(fit.y), schedule.n_rounds
    max_leaves = n_rounds * min(2**settings.max_depth, n_rows)
    steps = Steps(
        np.zeros(max_leaves, NODE), np.zeros(n_rounds + 1, np.int64), np.empty(max_leaves)
    )
    inside, outside, members = np.empty((3, n_rows), np.uint32)
    sums, pending = np.zeros((n_rows + 1, 2)), np.empty((settings.max_depth + 1, 4))
    work = _Work(np.empty(n_rows, np.float32), inside, outside, members, sums, pending)
    sample = sample._replace(y=np.empty(n_rows), is_sorted=False)
    _run(sample, fit, settings, schedule, work, make_scratch(sample, settings, seed), steps)
    n_nodes = steps.node_starts[-1]
    nodes, heights = steps.nodes[:n_nodes].copy(), steps.heights[: n_nodes + n_rounds].copy()
    return Steps(nodes, steps.node_starts, heights)


def add_up(steps: Steps, codes: np.ndarray) -> np.ndarray:
    """The sum of the trees' steps for each row."""
    totals = np.zeros(len(codes))
    _add_up(steps, make_descent(codes), np.empty((len(codes), 2), np.int32), totals)
    return totals


@kernel
def _run(
    sample: Sample,
    fit: Fit,
    settings: Settings,
    schedule: Schedule,
    work: _Work,
    scratch: Scratch,
    steps: Steps,
) -> None:
    for number in range(schedule.n_rounds):
        n_inside = _draw_rows(sample, fit, schedule, work, scratch)
        inside, outside = work.inside[:n_inside], work.outside[: len(fit.y) - n_inside]
        first = steps.node_starts[number]
        tree = Tree(steps.nodes[first:], work.members)
        n_nodes = grow(sample, work.weights, settings, inside, outside, scratch, tree)
        steps.node_starts[number + 1] = first + n_nodes
        _step(sample, fit, schedule, work, tree.nodes[:n_nodes], steps.heights[first + number :])


@inner
def _draw_rows(sample: Sample, fit: Fit, schedule: Schedule, work: _Work, scratch: Scratch) -> int:
    """Write each row's residual, in corners, and its weight. Returns how many rows are drawn."""
    n_inside = uint64(0)
    for row in range(len(fit.y)):
        sample.y[row] = (fit.y[row] - fit.predictions[row]) / schedule.corner
        work.weights[row] = fit.weights[row] / max(abs(sample.y[row]), 1.0)
        is_drawn = random_below(100, scratch.random_state) < ROW_PERCENT
        work.inside[n_inside] = work.outside[uint64(row) - n_inside] = row
        n_inside += uint64(is_drawn & (work.weights[row] > 0))
    return int64(n_inside)


@inner
def _step(
    sample: Sample, fit: Fit, schedule: Schedule, work: _Work, nodes: np.ndarray, out: np.ndarray
) -> None:
    """Give each leaf its step, from left to right, and renumber the nodes' ranges by leaf.

    Below a split on a monotone feature, the two sides stay on either side of their midpoint.
    """
    sums, pending = work.sums, work.pending
    weight = pull = 0.0
    for position, row in enumerate(work.members):
        weight += work.weights[row]
        pull += work.weights[row] * sample.y[row]
        sums[position + 1, 0], sums[position + 1, 1] = weight, pull

    position, start, stop = 0 if len(nodes) else LEAF, 0, len(work.members)
    floor, ceiling = -np.inf, np.inf
    n_pending = n_leaves = 0
    while True:
        while position != LEAF:
            node = nodes[position]
            left = _height(sums, start, node.middle, floor, ceiling, schedule)
            right = _height(sums, node.middle, stop, floor, ceiling, schedule)
            midpoint, direction = (left + right) / 2, sample.directions[node.column]
            later = pending[n_pending]
            later[0], later[1] = position, stop
            later[2] = midpoint if direction > 0 else floor
            later[3] = midpoint if direction < 0 else ceiling
            floor = midpoint if direction < 0 else floor
            ceiling = midpoint if direction > 0 else ceiling
            position, stop, n_pending = node.children[0], node.middle, n_pending + 1
        out[n_leaves] = _height(sums, start, stop, floor, ceiling, schedule)
        for row in work.members[start:stop]:
            fit.predictions[row] += out[n_leaves]
        n_leaves += 1
        if n_pending == 0:
            return
        n_pending -= 1
        later = pending[n_pending]
        node = nodes[int(later[0])]
        position, start, stop = node.children[1], stop, int(later[1])
        floor, ceiling, node.middle = later[2], later[3], n_leaves


@inner
def _height(
    sums: np.ndarray, start: int, stop: int, floor: float, ceiling: float, schedule: Schedule
) -> float:
    weight = sums[stop, 0] - sums[start, 0] + PRIOR_WEIGHT
    height = schedule.rate * schedule.corner * (sums[stop, 1] - sums[start, 1]) / weight
    return min(max(height, floor), ceiling)


@kernel
def _add_up(steps: Steps, descent: Descent, ranges: np.ndarray, totals: np.ndarray) -> None:
    for number in range(len(steps.node_starts) - 1):
        first, last = steps.node_starts[number], steps.node_starts[number + 1]
        descend(steps.nodes[first:last], last - first + 1, int64(1), descent, len(totals), ranges)
        for query in range(len(totals)):
            totals[query] += steps.heights[uint64(first + number + ranges[query, 0])]
