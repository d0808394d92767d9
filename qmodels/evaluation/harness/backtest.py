"""Folds that roll forward in time, and the steps in which each one's outcomes become known."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import cycle, pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from qmodels.data.rows import Rows, read_moments
from qmodels.data.splits import Fold, make_folds
from qmodels.errors import InputError
from qmodels.evaluation.harness.dataset import Dataset
from qmodels.evaluation.harness.replay import Step
from qmodels.model.parameters import check_number

Span = int | str | timedelta
MAX_REFITS = 1000


@dataclass(frozen=True)
class Backtest:
    """A rolling backtest, to pass as `cv` beside `time`.

    A span is a number of distinct moments or, where the times are dates, a duration such as "30D".

    Parameters
    ----------
    n_folds : the times are cut into n_folds + 1 periods. The first is only trained on.
    window : train on the latest span only. By default the window expands.
    gap : leave out the span before each test period, whose outcomes would not yet be known.
    refit_every : the span of each test period. By default there are `n_folds` of them.
    update_every : within a test period, predict this span at a time, and first hand the outcomes
        that are older than `gap` to each model that has `update`, such as `OnlineConformal`.
    """

    n_folds: int = 5
    window: Span | None = None
    gap: Span = 0
    refit_every: Span | None = None
    update_every: Span | None = None

    def folds(self, data: Dataset, rng: np.random.Generator) -> list[Fold]:
        check_number("n_folds", self.n_folds, 1, whole=True)
        clock = _Clock(data)
        if self.refit_every is None:
            folds = make_folds(data.rows, self.n_folds, rng)
        else:
            folds = self._refits(data.rows, clock, rng)
        return [self._trim(fold, clock) for fold in folds]

    def steps(self, data: Dataset, folds: list[Fold]) -> list[list[Step]]:
        """For each fold, the order in which its test rows are predicted and become known."""
        clock = _Clock(data)
        return [[] if self.update_every is None else self._steps(fold, clock) for fold in folds]

    def _steps(self, fold: Fold, clock: _Clock) -> list[Step]:
        order = np.argsort(clock.ranks[fold.test], kind="stable")
        ranks, steps = clock.ranks[fold.test][order], []
        n_issued = n_known = 0
        while n_issued < len(order):
            now = ranks[n_issued]
            horizon = clock.shift(now, "update_every", self.update_every, 1)
            known, issued = np.searchsorted(ranks, [self._known_until(now, clock), horizon])
            steps.append(Step(order[n_known:known], order[n_issued:issued]))
            n_known, n_issued = known, issued
        return steps

    def _known_until(self, now: int, clock: _Clock) -> int:
        """The first rank whose outcome is not yet known when `now` is predicted."""
        return now if self.gap == 0 else clock.shift(now, "gap", self.gap, -1)

    def _refits(self, rows: Rows, clock: _Clock, rng: np.random.Generator) -> list[Fold]:
        starts = [-(-len(clock.moments) // (self.n_folds + 1))]
        while starts[-1] < len(clock.moments):
            starts.append(clock.shift(starts[-1], "refit_every", self.refit_every, 1))
            if len(starts) > MAX_REFITS + 1:
                raise InputError(
                    f"refit_every={self.refit_every!r} would fit each model more than "
                    f"{MAX_REFITS:,} times. Choose a longer span."
                )
        everyone = np.arange(len(rows.y))
        pools = [Fold(everyone, everyone)]
        if rows.groups is not None:
            pools = make_folds(rows._replace(time=None), max(self.n_folds, 2), rng)
        return [
            Fold(clock.between(pool.train, 0, start), clock.between(pool.test, start, end))
            for (start, end), pool in zip(pairwise(starts), cycle(pools))
        ]

    def _trim(self, fold: Fold, clock: _Clock) -> Fold:
        if len(fold.test) == 0:
            return fold
        end = self._known_until(clock.ranks[fold.test].min(), clock)
        start = 0 if self.window is None else clock.shift(end, "window", self.window, -1)
        return Fold(clock.between(fold.train, start, end), fold.test)


class _Clock:
    """Each row's rank in time, and the moment of each rank."""

    def __init__(self, data: Dataset) -> None:
        if data.rows.time is None:
            raise InputError("A backtest needs the time of each row. Name the time column.")
        self.ranks = data.rows.time
        firsts = np.unique(self.ranks, return_index=True)[1]
        self.moments = read_moments(data.structure["time"])[firsts]

    def between(self, rows: np.ndarray, start: int, end: int) -> np.ndarray:
        return rows[(start <= self.ranks[rows]) & (self.ranks[rows] < end)]

    def shift(self, rank: int, name: str, span: Any, direction: int) -> int:
        """The first rank that is no earlier than `rank` moved by `span`."""
        if isinstance(span, str) and span.isdecimal():
            span = int(span)
        if isinstance(span, Integral):
            check_number(name, span, 0 if name == "gap" else 1, whole=True)
            return max(rank + direction * int(span), 0)
        moved = self.moments[rank] + direction * self._duration(name, span)
        return int(np.searchsorted(self.moments, moved))

    def _duration(self, name: str, span: Any) -> np.timedelta64:
        try:
            duration = pd.Timedelta(span if isinstance(span, str | timedelta) else None)
        except ValueError:
            duration = pd.NaT
        if not duration > pd.Timedelta(0):
            raise InputError(
                f"{name}={span!r} must be a whole number of moments, or a duration such as '30D'."
            )
        if self.moments.dtype.kind != "M":
            raise InputError(f"{name}={span!r} needs dates as times. Give a number of moments.")
        return duration.to_timedelta64()
