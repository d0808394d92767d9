"""The `mlp` model: its parameters, and which rows each member trains on."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from qmodels import (
    BaseQuantileModel,
    Correction,
    InputError,
    MissingDependencyError,
    Rows,
    TargetScale,
    averaging_gain,
    check_choice,
    check_number,
    make_folds,
)
from qmodels_plugins.checking import check_array, check_indices
from qmodels_plugins.mlp.inputs import InputEncoder, Inputs
from qmodels_plugins.mlp.network import Weights, initial_weights, predict_members

if TYPE_CHECKING:
    from qmodels_plugins.mlp.training import Outcome

MIN_FOLDS = 5
# The first cycle has this many steps, or on large data this many epochs.
CYCLE_STEPS, CYCLE_EPOCHS = 1200, 16
DISAGREEMENT_ROWS = 5000
PREDICTION_CHUNK = 4096
# Only the side of a prediction that a target is on matters to its gradient.
TARGET_LIMIT = 1e4


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileNetwork(BaseQuantileModel):
    """An ensemble of PyTorch networks with a sorted output for each level.

    Parameters
    ----------
    hidden_layer_sizes : the width of each hidden layer.
    n_members : networks trained at once. Each holds out its own fold.
    embeddings : learn waves for numbers and vectors for many-valued categories.
    learning_rate : the peak of a rate that falls to 0.
    max_epochs : the most passes over the rows. None gives more to data that keep improving.
    batch_size : rows for each member in a step. None grows it with the data.
    device : where to train: "auto" for a CUDA GPU if there is one, or a torch device's name.

    Attributes
    ----------
    history_ : the training and held-out pinball loss by epoch, on the scaled target.
    best_epoch_ : the epoch whose weights were kept.
    """

    hidden_layer_sizes: Sequence[int] | int = (64, 64, 64)
    n_members: int = 5
    embeddings: bool = True
    learning_rate: float = 0.015
    max_epochs: int | None = None
    batch_size: int | None = None
    device: str = "auto"

    @classmethod
    def check_available(cls) -> None:
        if find_spec("torch") is None:
            raise MissingDependencyError("mlp needs PyTorch. Install it with: pip install torch")

    def warm_up(self) -> None:
        X = np.arange(40.0)[:, None]
        type(self)(max_epochs=1, device=self.device, random_state=0).fit(X, np.cos(X[:, 0] ** 2))

    def plot_history(self, ax: Any = None) -> Any:
        """Draw the losses by epoch on matplotlib axes, and return them."""
        check_is_fitted(self)
        ax = self.history_.plot(ax=ax, ylim=(0, None), ylabel="pinball loss, scaled target")
        ax.axvline(self.best_epoch_, color="grey", linestyle=":", label="kept")
        ax.legend()
        return ax

    @classmethod
    def helper_classes(cls) -> dict[str, type]:
        return {"InputEncoder": InputEncoder}

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        if "support_" not in state:
            return
        # Stray dimensions would broadcast into huge arrays.
        n_members = len(self.weights_["importance"])
        for name, weight in self.weights_.items():
            shape = [None if name.startswith(("matrix", "table")) else 1, None]
            shape += [None] * (name in ("frequency", "phase", "amplitude"))
            check_array(weight, name, np.floating, n_members, *shape)
        for slots in self.inputs_.slots.values():
            check_indices(slots, "slots", self.weights_["table"].shape[1])

    def _make_encoder(self) -> None:
        return None

    def _fit(self, X: np.ndarray, rows: Rows) -> None:
        from qmodels_plugins.mlp import training

        self._check_parameters()
        rng, levels = self._rng(), self.levels_
        self.target_ = TargetScale.learn(rows)
        rows = rows._replace(y=self.target_.apply(rows.y).clip(-TARGET_LIMIT, TARGET_LIMIT))
        self.inputs_ = InputEncoder(X, rows.weights, self.schema_.features, self.embeddings)
        inputs, hidden = self.inputs_.transform(X), np.ravel(self.hidden_layer_sizes).tolist()
        start = initial_weights(self.inputs_, hidden, levels, self.n_members, self.embeddings, rng)
        trains, tests = self._deal_rows(rows, rng)
        batch_size = min(self.batch_size or _default_batch_size(len(X)), len(trains[0]))
        steps_per_epoch = len(trains[0]) / batch_size
        task = training.Task(inputs, rows, levels, batch_size, training.choose_device(self.device))

        with training.repeatable():
            outcome = training.train_until_stopped(
                training.Trainer(task, start, trains, rng),
                tests,
                self._cycles(steps_per_epoch),
                self.learning_rate,
            )
            self.weights_ = outcome.weights
            if rows.time is not None:
                # The held-out rows are the latest, which forecasts need most.
                everything = [np.arange(len(X))] * self.n_members
                trainer = training.Trainer(task, start, everything, rng)
                self.weights_ = training.replay(trainer, outcome.rates)

        self._calibrate(outcome.weights, inputs, rows, tests, rng)
        self._record(outcome, steps_per_epoch)

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        chunks = np.split(X, range(PREDICTION_CHUNK, len(X), PREDICTION_CHUNK))
        members = (predict_members(self.weights_, self.inputs_.transform(rows)) for rows in chunks)
        means = np.concatenate([quantiles.mean(axis=0) for quantiles in members])
        return self.target_.restore(self.correction_.apply(means, self.error_ratio_))

    def _held_out_quantiles(self) -> np.ndarray:
        return self.target_.restore(self.correction_.apply(self.held_out_))

    def _calibrate(
        self,
        weights: Weights,
        inputs: Inputs,
        rows: Rows,
        tests: list[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        """Correct the levels by the members' predictions for their own held-out rows."""
        is_held_out = np.zeros((self.n_members, len(rows.y)), bool)
        totals = np.zeros((len(rows.y), len(self.levels_)))
        for member, test in enumerate(tests):
            own = {name: weight[[member]] for name, weight in weights.items()}
            totals[test] += predict_members(own, inputs.take(test))[0]
            is_held_out[member, test] = True
        counts = is_held_out.sum(axis=0)
        self.held_out_ = totals / np.where(counts, counts, np.nan)[:, None]
        tested = np.flatnonzero(counts)
        self.correction_ = Correction.learn(self.held_out_[tested], rows.take(tested), self.levels_)

        sample = rng.permutation(tested)[:DISAGREEMENT_ROWS]
        medians = predict_members(weights, inputs.take(sample))[..., self.correction_.median]
        errors = (rows.y[sample] - medians) / self.correction_.widths(self.held_out_[sample])[:, 0]
        self.error_ratio_ = averaging_gain(errors, is_held_out[:, sample], rows.weights[sample])

    def _check_parameters(self) -> None:
        for size in np.array(self.hidden_layer_sizes, dtype=object, ndmin=1):
            check_number("hidden_layer_sizes", size, 1, whole=True)
        check_number("n_members", self.n_members, 1, whole=True)
        check_choice("embeddings", self.embeddings, (True, False))
        check_number("learning_rate", self.learning_rate, 0)
        if self.learning_rate == 0:
            raise InputError("learning_rate=0 would learn nothing. Try 0.01.")
        for name in ("max_epochs", "batch_size"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1, whole=True)

    def _deal_rows(
        self, rows: Rows, rng: np.random.Generator
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each member's training rows and held-out rows. With times, all hold out the latest."""
        if rows.time is None:
            folds = make_folds(rows, max(self.n_members, MIN_FOLDS), rng)
        else:
            folds = make_folds(rows, MIN_FOLDS - 1, rng)[-1:]
        # One group or one moment leaves only the rows to split by, and one row not even that.
        splits: list[Any] = folds or make_folds(Rows(rows.y, rows.weights), MIN_FOLDS, rng)
        splits = splits or [(np.arange(1), np.arange(1))]
        dealt = [splits[member % len(splits)] for member in range(self.n_members)]
        return [train for train, _ in dealt], [test for _, test in dealt]

    def _cycles(self, steps_per_epoch: float) -> list[int]:
        if self.max_epochs is not None:
            return [ceil(self.max_epochs * steps_per_epoch)]
        first = max(CYCLE_STEPS, ceil(CYCLE_EPOCHS * steps_per_epoch))
        return [first, 3 * first]

    def _record(self, outcome: Outcome, steps_per_epoch: float) -> None:
        history = np.array(outcome.history) / [steps_per_epoch, *[len(self.levels_)] * 2]
        self.history_ = pd.DataFrame(history, columns=["epoch", "training", "held out"])
        self.history_ = self.history_.set_index("epoch")
        self.best_epoch_ = len(outcome.rates) / steps_per_epoch
        if not outcome.is_converged:
            warnings.warn(
                f"The held-out loss was still falling after {history[-1, 0]:.0f} epochs. "
                "Raise max_epochs.",
                ConvergenceWarning,
                stacklevel=4,
            )


def _default_batch_size(n_rows: int) -> int:
    return int(np.clip(n_rows / 8, 32, np.clip(2 * np.sqrt(n_rows), 256, 1024)))
