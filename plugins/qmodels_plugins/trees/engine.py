"""Many trees on one training set, grown and read on threads."""

from dataclasses import dataclass

import numpy as np

from qmodels import Feature, Rows
from qmodels_plugins.trees.binning import Binner, pad_for_vector_reads
from qmodels_plugins.trees.growing import NODE, Sample, Settings, grow_tree
from qmodels_plugins.trees.leaves import NEW_ROW, Neighbours, Queries, Readings, Trees, read_leaves
from qmodels_plugins.trees.threads import on_chunks, on_threads

NO_LEVELS = np.empty(0)


@dataclass(eq=False)
class RankedRows:
    """Binned training rows in rising order of y, so that a row's index is its rank."""

    binner: Binner
    neighbours: Neighbours
    codes: np.ndarray
    order: np.ndarray  # Each row's position as it was given.

    def new_queries(self, X: np.ndarray, y: np.ndarray | None = None) -> Queries:
        probes = np.zeros(len(X)) if y is None else np.array(y)
        return Queries(self.binner.transform(X), np.full(len(X), NEW_ROW), probes)

    def own_queries(self, ranks: np.ndarray) -> Queries:
        """Training rows, to be read out of bag."""
        return Queries(self.codes[ranks], ranks, self.neighbours.y[ranks])

    def read(
        self,
        trees: Trees,
        queries: Queries,
        levels: np.ndarray = NO_LEVELS,
        *,
        min_size: int = 1,
        leaf_limit: int,
        n_jobs: int | None,
    ) -> Readings:
        def read_chunk(rows: slice) -> Readings:
            chunk = Queries(*(part[rows] for part in queries))
            return read_leaves(trees, self.neighbours, chunk, levels, min_size, leaf_limit)

        chunks = on_chunks(read_chunk, len(queries.rows), n_jobs, "Reading leaves")
        return Readings(*map(np.concatenate, zip(*chunks, strict=True)))


class TrainingSet(RankedRows):
    """Ranked rows, with all that growing trees on them takes."""

    def __init__(
        self,
        X: np.ndarray,
        rows: Rows,
        features: list[Feature],
        rng: np.random.Generator,
        on_residuals: bool = False,
    ) -> None:
        self.binner, codes = Binner.learn(X, rows, features, rng, on_residuals)
        # Tied targets go in random order: an even sample of a leaf must not follow the file's.
        shuffled = rng.permutation(len(X))
        self.order = shuffled[np.argsort(rows.y[shuffled], kind="stable")]
        self.codes = np.ascontiguousarray(codes.take(self.order, axis=1).T)
        self.rows = rows.take(self.order)
        weights, groups = self.rows.weights, self.rows.groups
        self.neighbours = Neighbours(
            self.rows.y,
            np.empty(0) if (weights == weights[0]).all() else weights,
            (np.arange(len(X)) if groups is None else groups).astype(np.int32),
        )

    def sample(self) -> Sample:
        codes, unconstrained = pad_for_vector_reads(self.codes), np.zeros(len(self.binner.views))
        return Sample(codes, self.binner.view_pairs, unconstrained, self.rows.y, True)

    def grow(
        self,
        settings: list[Settings],
        bootstrap: bool,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> Trees:
        """A tree for each of `settings`. Each has its own seed, so threads change nothing."""
        sample = self.sample()
        groups, n_rows = self.neighbours.groups, len(self.codes)
        n_groups, n_trees = int(groups.max()) + 1, len(settings)
        weights = np.maximum(self.rows.weights, 1e-12).astype(np.float32)
        members = np.empty((n_trees, n_rows), np.uint32)
        in_bag = np.empty((n_trees, (n_rows + 7) // 8), np.uint8)
        seeds = rng.integers(2**63, size=n_trees)

        def grow_one(number: int) -> np.ndarray:
            bag_weights = weights
            if bootstrap:
                draws = np.random.default_rng(seeds[number]).integers(n_groups, size=n_groups)
                counts = np.bincount(draws, minlength=n_groups).astype(np.float32)
                bag_weights = weights * (counts if self.rows.groups is None else counts[groups])
            nodes, members[number] = grow_tree(sample, bag_weights, settings[number], seeds[number])
            in_bag[number] = np.packbits(bag_weights > 0, bitorder="little")
            return nodes

        grown = on_threads(grow_one, range(n_trees), n_jobs, "Growing trees")
        starts = np.cumsum([0] + [len(nodes) for nodes in grown])
        nodes = np.empty(starts[-1], NODE)
        # Freeing each tree as it is copied keeps the peak at one forest, not two.
        while grown:
            nodes[starts[len(grown) - 1] : starts[len(grown)]] = grown[-1]
            grown.pop()
        return Trees(nodes, starts, members, in_bag)

    def for_reading(self) -> RankedRows:
        return RankedRows(self.binner, self.neighbours, self.codes, self.order)
