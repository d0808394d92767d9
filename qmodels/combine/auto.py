"""The `auto` model: which members to fit, on how many rows, and their blend."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from qmodels.combine.blend import Blend
from qmodels.combine.copies import label_each, resolve
from qmodels.combine.inner import held_out_inner, predict_inner
from qmodels.combine.wrapper import WrapperModel
from qmodels.data.rows import Rows
from qmodels.data.schema import Table, take_rows
from qmodels.data.splits import make_folds
from qmodels.errors import InputError
from qmodels.model.parameters import check_number
from qmodels.model.protocol import call_if_present
from qmodels.progress import interrupted_at, silenced, track
from qmodels.registry import registrations

# The most dependable first, in case time runs out.
DEFAULT_MEMBERS = ("forest", "boosting", "linear", "mlp")
N_FOLDS = 4
# Under a time limit, the first stage has this many rows for each second, which any machine manages.
FIRST_ROWS_PER_SECOND = 300
MAX_GROWTH = 10
# The shares of the time left that a stage is planned to take, and of the limit that members get.
PLANNED_SHARE, MEMBERS_SHARE = 0.7, 0.9


class _Member(NamedTuple):
    model: Any
    held_out: np.ndarray


@dataclass(eq=False, repr=False, kw_only=True)
class AutoQuantiles(WrapperModel):
    """A calibrated blend of the other models.

    Parameters
    ----------
    models : names, instances, or a mapping from label to either. By default forest, boosting,
        linear and, where torch is installed, mlp.
    time_limit : seconds for `fit`. Members are then fitted on as many random rows as there is time
        for, and those that do not finish are left out.
    n_jobs : the threads of each member that is given by name, or -1 for all.

    Attributes
    ----------
    weights_ : each member's share of the blend.
    members_ : the fitted members that have a share, by label.
    n_rows_used_ : the rows that they were fitted on, which only `time_limit` reduces.
    """

    models: Sequence[Any] | Mapping[str, Any] | None = None
    time_limit: float | None = None
    n_jobs: int | None = -1

    compared_by_default: ClassVar[bool] = False

    def warm_up(self) -> None:
        for model in self._candidates().values():
            call_if_present(model, "warm_up")

    def _fit(self, X: Any, rows: Rows) -> None:
        rng = np.random.default_rng(self.seed_)
        if self.time_limit is None:
            members = self._fit_members(X, rows, None)
        else:
            check_number("time_limit", self.time_limit, 0)
            members, rows = self._fit_in_stages(X, rows, self.time_limit, rng)
        held_out = np.array([member.held_out for member in members.values()])
        self.blend_, self.n_rows_used_ = Blend.learn(held_out, rows, self.levels_, rng), len(rows.y)
        self.weights_ = pd.Series(self.blend_.weights, list(members), name="weight")
        self.members_ = {label: members[label].model for label in members if self.weights_[label]}

    def _predict(self, X: Any, levels: np.ndarray) -> np.ndarray:
        quantiles = [predict_inner(model, X, levels) for model in self.members_.values()]
        return self.blend_.apply(np.array(quantiles))

    def _candidates(self) -> dict[str, Any]:
        given = [self.models] if isinstance(self.models, str) else self.models
        if given is None:
            given = [name for name in DEFAULT_MEMBERS if not registrations()[name].problem()]
        if not isinstance(given, Sequence | Mapping) or not given:
            raise InputError(f'models={given!r} must be a list such as ["linear", "forest"].')
        given = label_each(given)
        candidates = {label: resolve(model) for label, model in given.items()}
        for label, model in candidates.items():
            if isinstance(given[label], str) and hasattr(model, "n_jobs"):
                model.n_jobs = self.n_jobs
        return candidates

    def _fit_in_stages(
        self, table: Table, rows: Rows, seconds: float, rng: np.random.Generator
    ) -> tuple[dict[str, _Member], Rows]:
        """Fit on ever more rows, each stage sized by the pace of the last, and keep the last."""
        deadline = time.monotonic() + MEMBERS_SHARE * seconds
        order = rng.permutation(len(rows.y))
        size = max(int(FIRST_ROWS_PER_SECOND * seconds), 1000)
        members: dict[str, _Member] = {}
        used = rows
        while True:
            started, subset = time.monotonic(), np.sort(order[:size])
            latest = self._fit_members(
                take_rows(table, subset), rows.take(subset), deadline, has_fallback=bool(members)
            )
            if len(latest) >= len(members):
                members, used = latest, rows.take(subset)
            now = time.monotonic()
            growth = min(PLANNED_SHARE * (deadline - now) / max(now - started, 1e-3), MAX_GROWTH)
            if size >= len(order) or growth < 1.5:
                return members, used
            size = int(size * growth)

    def _fit_members(
        self, table: Table, rows: Rows, deadline: float | None, *, has_fallback: bool = False
    ) -> dict[str, _Member]:
        """The members that finish by `deadline`. With no fallback, the first always does."""
        members: dict[str, _Member] = {}
        for label, model in track(self._candidates().items(), "Fitting members"):
            limit = deadline if members or has_fallback else None
            if limit is not None and time.monotonic() > limit:
                break
            try:
                with silenced(), interrupted_at(limit):
                    members[label] = self._fit_member(model, table, rows)
            except TimeoutError:
                if limit is None:
                    raise
            except InputError as error:
                if self.models is not None or not members:
                    raise
                warnings.warn(f"{label} is left out of the blend: {error}", stacklevel=1)
        return members

    def _fit_member(self, model: Any, table: Table, rows: Rows) -> _Member:
        """Only a model that holds no held-out predictions of its own is fitted on folds too."""
        fitted = self._fit_inner(model, table, rows)
        held_out = held_out_inner(fitted, rows)
        if held_out is None:
            held_out = np.full((len(rows.y), len(self.levels_)), np.nan)
            folds = make_folds(rows, N_FOLDS, np.random.default_rng(self.seed_))
            for train, test in track(folds if rows.time is None else folds[-1:], "Folds"):
                on_fold = self._fit_inner(model, table, rows, train)
                held_out[test] = predict_inner(on_fold, take_rows(table, test), self.levels_)
        # Held out whole, such a row would seem an error that the fitted model does not make.
        if len(heavy := np.flatnonzero(rows.outweighs_a_fold())):
            held_out = held_out.copy()
            held_out[heavy] = predict_inner(fitted, take_rows(table, heavy), self.levels_)
        return _Member(fitted, held_out)
