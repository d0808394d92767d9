"""A boosted location: one member for each fold, all stopped together on their held-out rows."""

from typing import Any, NamedTuple

import numpy as np

from qmodels import Feature, Rows, averaging_gain, make_folds, tamed_sizes, track, weighted_quantile
from qmodels_plugins.trees.binning import Binner
from qmodels_plugins.trees.engine import TrainingSet
from qmodels_plugins.trees.growing import Settings
from qmodels_plugins.trees.packing import pack_steps, unpack_steps
from qmodels_plugins.trees.rounds import Fit, Schedule, Steps, add_up, run_rounds
from qmodels_plugins.trees.threads import on_chunks, on_threads

N_FOLDS = 5
ROUNDS_PER_CHECK = 15
PATIENCE = 2
# A check counts as progress if it lowers the held-out error by this share.
PROGRESS = 0.002
# Few bins at random offsets make the sum of many trees smooth.
N_BINS = 6
MIN_LEAF = 2


class BoostingPlan(NamedTuple):
    max_rounds: int
    max_depth: int
    rate: float
    directions: np.ndarray  # For each feature, 1 or -1 if it is monotone, else 0.
    n_jobs: int | None


class BoostedLocation:
    """The mean of the members. `held_out` is each row's prediction by one that did not fit it.

    `error_ratio` is the size of the mean's errors over that of those predictions'.
    """

    def __init__(
        self,
        X: np.ndarray,
        rows: Rows,
        features: list[Feature],
        plan: BoostingPlan,
        rng: np.random.Generator,
    ) -> None:
        center = weighted_quantile(rows.y, 0.5, rows.weights)
        training = TrainingSet(X, rows._replace(y=rows.y - center), features, rng)
        members = _Members(training, plan, rng)
        self.binner, self.n_jobs, self.n_voters = training.binner, plan.n_jobs, len(members.voters)
        self.start = center + members.predictions()[members.voters, 0].mean()
        self.steps, predictions = _boost(members, plan, rng)
        self.held_out = center + members.held_out(predictions)[np.argsort(training.order)]
        self.error_ratio = 1.0
        if self.n_voters > 1:
            is_held_out = np.array([fit.weights == 0 for fit in members.fits])
            errors = training.rows.y - predictions
            self.error_ratio = averaging_gain(errors, is_held_out, training.rows.weights)

    def predict(self, X: np.ndarray) -> np.ndarray:
        def add_chunk(rows: slice) -> np.ndarray:
            return add_up(self.steps, self.binner.transform(X[rows]))

        chunks = on_chunks(add_chunk, len(X), self.n_jobs, "Adding trees")
        return self.start + np.concatenate(chunks) / self.n_voters

    def export_state(self) -> dict[str, Any]:
        return vars(self) | {"steps": pack_steps(self.steps)}

    def restore_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.binner = Binner(list(self.binner.views))
        self.steps = unpack_steps(state["steps"], len(self.binner.views))


class _Members:
    """The boosted fits. Those of `voters` make the model; the others only show when to stop."""

    def __init__(self, training: TrainingSet, plan: BoostingPlan, rng: np.random.Generator) -> None:
        self.rows, self.n_jobs = training.rows, plan.n_jobs
        directions = plan.directions[[view.feature for view in training.binner.views]]
        self.sample = training.sample()._replace(directions=directions)
        n_tried = min(len(plan.directions), 12 + len(plan.directions) // 8)
        self.settings = Settings(MIN_LEAF, plan.max_depth, n_tried, N_BINS, 0.0)
        self.folds = make_folds(self.rows, N_FOLDS, rng)
        self.fits = [self._start(fold.train) for fold in self.folds]
        self.voters = list(range(len(self.fits)))
        # Forward folds lack the latest rows, so one more member sees them all.
        if self.rows.time is not None or not self.folds:
            self.voters = [len(self.fits)]
            self.fits.append(self._start(np.arange(len(self.rows.y))))

    def advance(self, schedule: Schedule, rng: np.random.Generator) -> list[Steps]:
        seeds = rng.integers(2**63, size=len(self.fits))

        def run(member: int) -> Steps:
            fit, seed = self.fits[member], seeds[member]
            return run_rounds(self.sample, fit, self.settings, schedule, seed)

        grown = on_threads(run, range(len(self.fits)), self.n_jobs)
        return [grown[voter] for voter in self.voters]

    def predictions(self) -> np.ndarray:
        return np.array([fit.predictions for fit in self.fits])

    def held_out(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's own among the (members, rows) predictions, or NaN if no fold tests it."""
        picked = np.full(len(self.rows.y), np.nan)
        for member, fold in enumerate(self.folds):
            picked[fold.test] = predictions[member, fold.test]
        return picked

    def _start(self, train: np.ndarray) -> Fit:
        y, weights = self.rows.y, np.zeros(len(self.rows.y))
        weights[train] = self.rows.weights[train] / self.rows.weights[train].mean()
        return Fit(y, weights, np.full(len(y), weighted_quantile(y[train], 0.5, weights[train])))


def _boost(
    members: _Members, plan: BoostingPlan, rng: np.random.Generator
) -> tuple[Steps, np.ndarray]:
    """The trees up to the last check that showed progress, and the members' predictions then."""
    best = members.predictions()
    tested = np.flatnonzero(~np.isnan(members.held_out(best)))
    y, weights = members.rows.y[tested], members.rows.weights[tested]
    grown: list[Steps] = []
    n_proven = 0
    for n_done in track(range(0, plan.max_rounds, ROUNDS_PER_CHECK), "Boosting"):
        errors = np.abs(y - members.held_out(best)[tested])
        if not errors.any() or len(grown) - n_proven == PATIENCE * len(members.voters):
            break
        typical_error = np.average(tamed_sizes(errors, weights), weights=weights)
        n_rounds = min(ROUNDS_PER_CHECK, plan.max_rounds - n_done)
        grown += members.advance(Schedule(n_rounds, plan.rate, typical_error), rng)
        latest = members.predictions()
        gain = np.average(errors - np.abs(y - members.held_out(latest)[tested]), weights=weights)
        if gain > PROGRESS * typical_error:
            best, n_proven = latest, len(grown)
    return Steps.join(grown[:n_proven]), best
