"""A forest's mean, with a prediction for each training row by trees that did not fit it."""

from dataclasses import replace

import numpy as np

from qmodels import Feature, Rows, fence_wild_targets, make_folds
from qmodels_plugins.trees.forest import Forest, Plan

N_FOLDS = 4


class ForestMean:
    """`held_out` is out of bag where that is a fair test, else out of fold. It may hold NaN."""

    def __init__(
        self,
        X: np.ndarray,
        rows: Rows,
        features: list[Feature],
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        rows = fence_wild_targets(rows)
        self.forest = Forest(X, rows, features, replace(plan, mean_only=True), rng)
        if self.forest.is_out_of_bag_fair:
            self.held_out = self.forest.read_out_of_bag().mean
        else:
            self.held_out = np.full(len(X), np.nan)
            plan = replace(self.forest.plan, min_leaf=self.forest.min_leaf)
            for train, test in make_folds(rows, N_FOLDS, rng):
                forest = Forest(X[train], rows.take(train), features, plan, rng)
                self.held_out[test] = forest.read(X[test]).mean
        self.forest.forget_features()

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.forest.read(X).mean
