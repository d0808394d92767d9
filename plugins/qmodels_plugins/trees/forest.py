"""A forest that chooses its leaf size and corrects its levels on rows that it did not fit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qmodels import Feature, Rows, make_folds, mean_pinball
from qmodels_plugins.checking import check_array, check_indices, require
from qmodels_plugins.trees.binning import Binner
from qmodels_plugins.trees.calibration import KNOTS, LevelMap
from qmodels_plugins.trees.engine import NO_LEVELS, RankedRows, TrainingSet
from qmodels_plugins.trees.growing import Settings
from qmodels_plugins.trees.leaves import NEW_ROW, Neighbours, Queries, Readings, Trees
from qmodels_plugins.trees.packing import pack_trees, unpack_trees
from qmodels_plugins.trees.splitting import splittable

LEAF_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512)
TUNING_LEVELS = np.array([0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975])
TUNING_ROWS = 2000
TUNING_TREES = 32
CALIBRATION_ROWS = 5000
# A calibrated forest reads about this many rows for a query, so huge leaves cost no more.
ROWS_READ, LEAST_PER_LEAF = 1600, 16
# A training row is left out by about one tree in this many, so it reads that much more of each.
TREES_PER_LEFT_OUT = 3
UNLIMITED = 2**31 - 1
# A leaf's size counts the rows in the bag, 63% of all, but the leaf holds the others too.
ROWS_PER_BAGGED_ROW = 1.6


@dataclass(frozen=True)
class Plan:
    """What the user chose. None leaves a choice to the forest."""

    n_trees: int = 100
    min_leaf: int | None = None
    max_depth: int | None = None
    n_features: int | None = None
    bootstrap: bool = True
    calibrate: bool = True
    n_jobs: int | None = None
    mean_only: bool = False
    on_residuals: bool = False
    levels: tuple[float, ...] = ()  # Those of `held_out_quantiles`.

    def settings(self, min_leaf: int, n_available: int, n_trees: int) -> list[Settings]:
        """By default half of the trees cut roughly on any feature, and half finely on some."""
        if self.n_features is None:
            n_tried = min(n_available, 20 + n_available // 3)
            kinds = [(n_tried, 4), (int(np.ceil(0.6 * n_tried)), 32)]
        else:
            kinds = [(min(self.n_features, n_available), 16)]
        depth, shape_weight = self.max_depth or UNLIMITED, 0.0 if self.mean_only else 1.0
        return [
            Settings(min_leaf, depth, *kinds[number % len(kinds)], shape_weight)
            for number in range(n_trees)
        ]


class _Trial(NamedTuple):
    """Rows to grow on, and queries in random order that those trees have not fitted."""

    training: TrainingSet
    queries: Queries
    weights: np.ndarray
    held_out: np.ndarray | None = None  # The rows that `training` lacks, unless it has them all.


class Forest:
    def __init__(
        self,
        X: np.ndarray,
        rows: Rows,
        features: list[Feature],
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        self.plan, rows = plan, splittable(rows)
        self.is_out_of_bag_fair = plan.bootstrap and rows.time is None
        training = TrainingSet(X, rows, features, rng, plan.on_residuals)
        self.training = training.for_reading()
        # Unequal weights make a sample of a leaf worth less, so more of it is read.
        inequality = np.mean(rows.weights**2) / rows.weights.mean() ** 2
        per_leaf = max(ROWS_READ / plan.n_trees, LEAST_PER_LEAF)
        self.leaf_limit = round(per_leaf * inequality) if plan.calibrate else UNLIMITED
        calibrates = plan.calibrate and not plan.mean_only
        needs_trial = plan.min_leaf is None or calibrates
        trial = self._make_trial(training, X, rows, features, rng) if needs_trial else None

        self.min_leaf = plan.min_leaf or (self._choose_leaf_size(trial, rng) if trial else 1)
        self.level_map = LevelMap(KNOTS)
        self.trial_quantiles: np.ndarray | None = None
        if trial and calibrates:
            self.trees = self._grow(trial.training, self.min_leaf, plan.n_trees, rng)
            readings = self._read_raw(trial.training, trial.queries, NO_LEVELS)
            # One period's bias says little about the next one's.
            self.level_map = LevelMap.learn(readings, trial.weights, rows.time is not None, rng)
            if trial.held_out is not None:
                queries = trial.training.new_queries(X[trial.held_out])
                readings = self._read(trial.training, queries, np.array(plan.levels))
                self.trial_quantiles = np.full((len(X), len(plan.levels)), np.nan)
                self.trial_quantiles[trial.held_out] = readings.quantiles
        if not (calibrates and self.is_out_of_bag_fair):
            self.trees = self._grow(training, self.min_leaf, plan.n_trees, rng)

    def read(
        self, X: np.ndarray, levels: np.ndarray = NO_LEVELS, y: np.ndarray | None = None
    ) -> Readings:
        """The calibrated distributions of new rows."""
        return self._read(self.training, self.training.new_queries(X, y), levels)

    def read_out_of_bag(self, levels: np.ndarray = NO_LEVELS) -> Readings:
        """The same for the training rows in their given order, each by trees that left it out."""
        queries = self.training.own_queries(np.argsort(self.training.order))
        return self._read(self.training, queries, levels)

    def held_out_quantiles(self) -> np.ndarray | None:
        """The training rows' quantiles at the plan's levels, from whichever test was fair."""
        if self.is_out_of_bag_fair:
            return self.read_out_of_bag(np.array(self.plan.levels)).quantiles
        return self.trial_quantiles

    def forget_features(self) -> None:
        """Drop the training rows' features, which only reading out of bag needs."""
        self.training.codes = self.training.codes[:0].copy()
        self.training.order = self.training.order[:0].copy()

    def export_state(self) -> dict[str, Any]:
        training = vars(self.training) | {"neighbours": self.training.neighbours._asdict()}
        packed = {"training": training, "trees": pack_trees(self.trees)}
        return vars(self) | packed | {"level_map": self.level_map.raw_levels}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.plan, self.min_leaf = Plan(**vars(state["plan"])), int(state["min_leaf"])
        self.is_out_of_bag_fair = bool(state["is_out_of_bag_fair"])
        self.trial_quantiles, self.leaf_limit = state["trial_quantiles"], int(state["leaf_limit"])
        require(0 < self.leaf_limit <= UNLIMITED, "leaf_limit is out of range")
        raw_levels = check_array(state["level_map"], "level_map", np.float64, len(KNOTS))
        require(np.isfinite(raw_levels).all(), "level_map is not finite")
        self.level_map = LevelMap(raw_levels)
        self.training = _restore_rows(**state["training"])
        n_rows, n_views = len(self.training.neighbours.y), len(self.training.binner.views)
        self.trees = unpack_trees(state["trees"], n_rows, n_views)

    def _read(self, training: RankedRows, queries: Queries, levels: np.ndarray) -> Readings:
        level_map = self.level_map
        quantiles, mean, below, through = self._read_raw(
            training, queries, level_map.to_raw(levels)
        )
        return Readings(quantiles, mean, level_map.from_raw(below), level_map.from_raw(through))

    def _read_raw(self, training: RankedRows, queries: Queries, levels: np.ndarray) -> Readings:
        are_new = (queries.rows == NEW_ROW).all()
        limit = min(self.leaf_limit * (1 if are_new else TREES_PER_LEFT_OUT), UNLIMITED)
        return training.read(self.trees, queries, levels, leaf_limit=limit, n_jobs=self.plan.n_jobs)

    def _grow(
        self, training: TrainingSet, min_leaf: int, n_trees: int, rng: np.random.Generator
    ) -> Trees:
        settings = self.plan.settings(min_leaf, len(training.binner.view_pairs), n_trees)
        return training.grow(settings, self.plan.bootstrap, rng, self.plan.n_jobs)

    def _make_trial(
        self,
        training: TrainingSet,
        X: np.ndarray,
        rows: Rows,
        features: list[Feature],
        rng: np.random.Generator,
    ) -> _Trial | None:
        """Out-of-bag rows where they are a fair test; otherwise a quarter of the rows, held out."""
        if self.is_out_of_bag_fair:
            ranks = rng.permutation(len(X))[:CALIBRATION_ROWS]
            return _Trial(training, training.own_queries(ranks), training.rows.weights[ranks])
        folds = make_folds(rows, 4 if rows.time is None else 3, rng)
        if not folds:
            return None
        train, test = folds[-1].train, rng.permutation(folds[-1].test)[:CALIBRATION_ROWS]
        training = TrainingSet(X[train], rows.take(train), features, rng, self.plan.on_residuals)
        queries = training.new_queries(X[test], rows.y[test])
        return _Trial(training, queries, rows.weights[test], folds[-1].test)

    def _choose_leaf_size(self, trial: _Trial, rng: np.random.Generator) -> int:
        """The size with the least held-out loss in one small forest, read at ever higher nodes."""
        plan = self.plan
        # Residuals are mostly noise, so tiny leaves would only cost time.
        sizes = LEAF_SIZES[2:] if plan.on_residuals else LEAF_SIZES
        trees = self._grow(trial.training, sizes[0], TUNING_TREES, rng)
        queries = Queries(*(part[:TUNING_ROWS] for part in trial.queries))
        levels = NO_LEVELS if plan.mean_only else TUNING_LEVELS
        losses: dict[int, float] = {}
        for size in sizes:
            min_size = round(size * (ROWS_PER_BAGGED_ROW if plan.bootstrap else 1)) if losses else 1
            readings = trial.training.read(
                trees, queries, levels, min_size=min_size, leaf_limit=32, n_jobs=plan.n_jobs
            )
            losses[size] = self._loss(readings, queries.y, trial.weights[:TUNING_ROWS])
            if losses[size] > 1.01 * min(losses.values()) or size > len(trial.training.codes):
                break
        return min(losses, key=losses.__getitem__)

    def _loss(self, readings: Readings, y: np.ndarray, weights: np.ndarray) -> float:
        was_read = ~np.isnan(readings.mean if self.plan.mean_only else readings.quantiles[:, 0])
        if not was_read.any():
            return 0.0
        y, weights = y[was_read], weights[was_read]
        if self.plan.mean_only:
            return float(np.average((y - readings.mean[was_read]) ** 2, weights=weights))
        return mean_pinball(y, readings.quantiles[was_read], TUNING_LEVELS, weights)


def _restore_rows(
    binner: Binner, neighbours: dict[str, Any], codes: np.ndarray, order: np.ndarray
) -> RankedRows:
    y = check_array(neighbours["y"], "y", np.float64, None)
    weights = check_array(neighbours["weights"], "weights", np.float64, None)
    groups = check_array(neighbours["groups"], "groups", np.int32, len(y))
    require(len(y) > 0 and len(weights) in (0, len(y)), "a forest lacks rows or weights")
    require(((weights > 0) & np.isfinite(weights)).all(), "a weight is not positive and finite")
    check_indices(check_array(order, "order", np.integer, None), "order", len(y))
    require(len(order) in (0, len(y)), "order lacks rows")
    binner = Binner(list(binner.views))
    check_array(codes, "codes", np.uint16, len(order), len(binner.views))
    return RankedRows(binner, Neighbours(y, weights, groups), codes, order)
