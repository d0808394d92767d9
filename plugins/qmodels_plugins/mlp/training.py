"""Training all members at once, for as long as their held-out loss keeps falling."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from qmodels import InputError, Rows, track
from qmodels_plugins.mlp.inputs import Inputs
from qmodels_plugins.mlp.modules import PinballLoss, sort_levels
from qmodels_plugins.mlp.network import Operations, Weights, forward
from qmodels_plugins.mlp.optimiser import Soap

TORCH = Operations(
    torch.baddbmm, torch.nn.functional.silu, torch.cos, torch.exp, torch.cat, sort_levels
)

# The learning rate of the weights before the first layer, over that of the layers.
RATE_FACTORS = {"importance": 3, "frequency": 6, "phase": 6, "amplitude": 2, "table": 1}
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 15
CHECKS_PER_CYCLE = 60
MAX_CHECKED_ROWS = 4096
# A check counts as progress if it lowers the held-out loss by this share.
PROGRESS = 0.0005
# If its second half lowered the loss by these shares, a cycle earns another, or the last one was
# too short.
STILL_FALLING, CUT_SHORT = 0.1, 0.02
# Against the untrained network's loss: below the first there is nothing left to learn, and above
# the second training has diverged. A lucky start counts as the target's scale, 1, for the second.
NEGLIGIBLE, DIVERGED = 0.002, 100


class Task(NamedTuple):
    inputs: Inputs
    rows: Rows  # With the target at about unit scale.
    levels: np.ndarray
    batch_size: int
    device: torch.device


@dataclass
class Outcome:
    """The weights at the best check, and how training went."""

    weights: Weights
    loss: float
    rates: list[float] = field(default_factory=list)  # Of each step up to the best check.
    history: list[tuple[int, float, float]] = field(
        default_factory=list
    )  # step, training, held out
    is_converged: bool = True


class Trainer:
    """Member m trains on the rows trains[m]. What is scored and kept is a running average."""

    def __init__(
        self, task: Task, weights: Weights, trains: list[np.ndarray], rng: np.random.Generator
    ) -> None:
        self.device, self.n_steps = task.device, 0
        self.inputs = Inputs(self._tensor(task.inputs.numbers), self._index(task.inputs.slots))
        self.y = self._tensor(task.rows.y)
        self.row_weights = self._tensor(task.rows.weights / task.rows.weights.mean())
        self.criterion = PinballLoss(task.levels.tolist()).to(self.y)
        self.average = {name: self._tensor(weight) for name, weight in weights.items()}
        self.weights = {
            name: weight.clone().requires_grad_() for name, weight in self.average.items()
        }
        self.optimisers = {
            name: Soap(weight.detach(), name.startswith("matrix"))
            for name, weight in self.weights.items()
        }
        self.batches = zip(*(_batches(rows, task.batch_size, rng) for rows in trains), strict=True)

    def advance(self, rates: np.ndarray) -> float:
        """A step at each learning rate. Returns the mean training loss."""
        losses = []
        batches = self._index(np.array(list(islice(self.batches, len(rates)))))
        for rows, rate in zip(batches, rates.tolist(), strict=True):
            loss = self._loss(self.weights, rows)
            gradients = torch.autograd.grad(loss, list(self.weights.values()))
            self.n_steps += 1
            # The average spans about the last 20 steps, and more in long runs.
            freshness = max(min(4 / (self.n_steps + 3), 1), min(0.05, 50 / self.n_steps))
            for (name, optimiser), gradient in zip(self.optimisers.items(), gradients, strict=True):
                if name.startswith("matrix"):
                    optimiser.weight.mul_(1 - rate * WEIGHT_DECAY)
                optimiser.step(gradient, rate * RATE_FACTORS.get(name, 1))
                self.average[name].lerp_(optimiser.weight, freshness)
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    def score(self, rows: np.ndarray) -> float:
        """The loss of each member's averaged weights on its own row of `rows`."""
        return self._loss(self.average, self._index(rows)).item()

    def export(self) -> Weights:
        return {name: weight.cpu().numpy().copy() for name, weight in self.average.items()}

    def _loss(self, weights: Weights, rows: torch.Tensor) -> torch.Tensor:
        predictions = forward(weights, self.inputs.take(rows), TORCH)
        return self.criterion(predictions, self.y[rows], self.row_weights[rows])

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.array(array, np.float32, order="C")).to(self.device)

    def _index(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array.astype(np.int64, copy=False)).to(self.device)


def train_until_stopped(
    trainer: Trainer, tests: list[np.ndarray], cycles: list[int], peak_rate: float
) -> Outcome:
    """Run cycles of falling learning rate, of the given lengths, while there is more to learn."""
    n_checked = min(max(map(len, tests)), MAX_CHECKED_ROWS)
    checked = np.array([rows[np.arange(n_checked) * len(rows) // n_checked] for rows in tests])
    best = Outcome(trainer.export(), first_loss := trainer.score(checked))
    rates: list[float] = []
    for length in cycles:
        start, halfway_loss = len(rates), best.loss
        for stretch in track(_stretches(length, peak_rate), "Training"):
            training_loss, loss = trainer.advance(stretch), trainer.score(checked)
            rates += stretch.tolist()
            best.history.append((len(rates), training_loss, loss))
            if not loss <= DIVERGED * max(first_loss, 1):
                raise InputError(
                    f"Training diverged after {len(rates)} steps. "
                    f"Lower learning_rate from {peak_rate:g} to {min(peak_rate / 10, 0.01):g}."
                )
            if loss < (1 - PROGRESS) * best.loss:
                best.weights, best.loss, best.rates = trainer.export(), loss, rates.copy()
            if len(rates) - start <= length / 2:
                halfway_loss = best.loss
            # A later cycle starts by undoing some of the last one, so it runs to its end.
            patience = length if start else max(50, len(best.rates) / 2, 3 * len(stretch))
            if len(rates) - len(best.rates) > patience or best.loss < NEGLIGIBLE * first_loss:
                return best
        if best.loss > (1 - (CUT_SHORT if length == cycles[-1] else STILL_FALLING)) * halfway_loss:
            return best
    best.is_converged = best.loss < 0.05 * first_loss
    return best


def replay(trainer: Trainer, rates: list[float]) -> Weights:
    """Train for the steps that a run with held-out rows found best."""
    for start in track(range(0, len(rates), 50), "Training on all rows"):
        trainer.advance(np.array(rates[start : start + 50]))
    return trainer.export()


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f'device={name!r} cannot be used: {reason}. Try "cpu".') from None


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread, whose sums have one order. The matrices are too small to gain from more."""
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(n_threads)


def _stretches(length: int, peak_rate: float) -> list[np.ndarray]:
    """A cycle's learning rates, cut where the loss is checked: most often at first."""
    steps = np.arange(length)
    rates = peak_rate * np.minimum((steps + 1) / min(WARM_UP_STEPS, length), 1 - steps / length)
    interval = max(length // CHECKS_PER_CYCLE, 10)
    cuts = np.union1d(steps[10 : 5 * interval : 10][:10], steps[interval::interval])
    return np.split(rates, cuts)


def _batches(rows: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless batches of one size, through one shuffle of the rows after another."""
    queue = rows[:0]
    while True:
        while len(queue) < size:
            queue = np.append(queue, rng.permutation(rows))
        yield queue[:size]
        queue = queue[size:]
