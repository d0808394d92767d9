"""One model on one fold: the unit of work that goes to a worker."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from qmodels.data.schema import take_rows
from qmodels.data.splits import Fold
from qmodels.errors import PLUGIN_FAULTS, ExtrapolationWarning, InputError, MissingDependencyError
from qmodels.evaluation.harness.candidates import BASELINE
from qmodels.evaluation.harness.capture import recorded_warnings
from qmodels.evaluation.harness.dataset import Dataset
from qmodels.evaluation.harness.fitting import fit
from qmodels.evaluation.harness.replay import Step, predict_in_steps
from qmodels.model.protocol import call_if_present
from qmodels.model.wrappers import innermost, parts
from qmodels.progress import silenced


class Trial(NamedTuple):
    predictions: np.ndarray
    fit_seconds: float
    predict_seconds: float
    warnings: list[str]
    pickled_model: bytes | None = None


class Failure(NamedTuple):
    reason: str

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        if isinstance(error, MissingDependencyError):
            return cls(one_line(f"skipped: {error}"))
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return cls(one_line(f"failed: {kind}{error}"))


@dataclass(frozen=True, eq=False)
class Job:
    """The fold at `position` of the data set `data_name`, for the model `label`."""

    data_name: str
    label: str
    position: int
    template: Any
    fold: Fold
    levels: np.ndarray
    keeps_model: bool = False
    steps: Sequence[Step] = ()

    def attempt(self, data: Dataset, max_threads: int | None = None) -> Trial | Failure:
        try:
            with silenced(), recorded_warnings() as caught:
                trial = self._run(data, max_threads)
        except PLUGIN_FAULTS as error:
            return Failure.of(error)
        # A backtest is bound to leave the range of a clock. The comparison checks the rest itself.
        # The baseline ignores the features, however far out they are.
        expected = ExtrapolationWarning if data.clocks or self.label == BASELINE else ()
        return trial._replace(
            warnings=[str(one) for one in caught if not isinstance(one, expected)]
        )

    def fit(self, data: Dataset, max_threads: int | None = None) -> tuple[Any, float]:
        """A copy of the template fitted on the fold's training rows, and the seconds it took."""
        model, train = clone(self.template, safe=False), self.fold.train
        if max_threads is not None:
            _limit_threads(model, max_threads)
        if data.rows.time is not None:
            # A model that is not told the times may still rely on the order of its rows.
            train = train[np.argsort(data.rows.time[train], kind="stable")]
        X, rows = take_rows(data.table, train), data.units.take(train)
        call_if_present(innermost(model), "warm_up")
        start = perf_counter()
        fit(model, X, rows, {role: values[train] for role, values in data.structure.items()})
        return model, perf_counter() - start

    def _run(self, data: Dataset, max_threads: int | None) -> Trial:
        model, fit_seconds = self.fit(data, max_threads)
        # Kept now, before updates show it the rows on which its importances are measured.
        kept = _pickled(model) if self.keeps_model else None
        X, rows = take_rows(data.table, self.fold.test), data.rows.take(self.fold.test)
        start = perf_counter()
        predictions = predict_in_steps(model, X, rows, self.levels, self.steps)
        return Trial(predictions, fit_seconds, perf_counter() - start, [], kept)


def one_line(text: str) -> str:
    return " ".join(text.split())


def _limit_threads(model: Any, max_threads: int) -> None:
    """Keep a model, and those inside it, to this worker's share of the cores."""
    for part in parts(model):
        if hasattr(part, "n_jobs") and not 0 < (part.n_jobs or 0) <= max_threads:
            # Threads within a search would multiply those of the model that it tunes.
            part.n_jobs = max_threads if part is innermost(model) else 1


def _pickled(model: Any) -> bytes | None:
    """None for a model that cannot leave its process. It is fitted again if it is needed."""
    try:
        return pickle.dumps(model)
    except Exception:
        return None
