"""Every model on every fold. A model that fails is noted, and the others go on."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from qmodels.data.splits import Fold
from qmodels.errors import PLUGIN_FAULTS
from qmodels.evaluation.harness.backtest import Backtest
from qmodels.evaluation.harness.candidates import label_models, prepare
from qmodels.evaluation.harness.dataset import Dataset
from qmodels.evaluation.harness.splitting import split
from qmodels.evaluation.harness.trial import Failure, Job, Trial, one_line
from qmodels.evaluation.harness.workers import run_jobs
from qmodels.model.levels import check_distinct_levels
from qmodels.model.parameters import check_number
from qmodels.progress import track

COMPARISON_LEVELS = (0.025, *(step / 20 for step in range(1, 20)), 0.975)
# The counts and lists of columns in a warning change from fold to fold; its point does not.
_PARTICULARS = re.compile(r"\[.*?\]|\d[\d.e+-]*")


@dataclass(eq=False)
class Plan:
    """What is to be compared, on which folds. `quantiles` is in the order asked."""

    data: Dataset
    folds: list[Fold]
    quantiles: np.ndarray
    models: dict[str, Any]
    cv: Any
    random_state: int | None

    @classmethod
    def check(
        cls,
        X: Any,
        y: Any,
        models: Any = None,
        quantiles: Any = None,
        cv: Any = 5,
        test: Any = None,
        groups: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        random_state: int | None = 0,
    ) -> Self:
        """The arguments are those of `compare`."""
        levels = check_distinct_levels(COMPARISON_LEVELS if quantiles is None else quantiles)
        if random_state is not None:
            check_number("random_state", random_state, 0, whole=True)
        labelled = label_models(models)
        data = Dataset.check(X, y, groups, time, sample_weight)
        folds = split(data, cv, test, random_state)
        return cls(data, folds, levels, labelled, cv if test is None else None, random_state)

    @property
    def is_given(self) -> bool:
        """Whether the predictions were made elsewhere, so that nothing is fitted here."""
        return not any(len(fold.train) for fold in self.folds)

    def runs(self, data_name: str = "", *, keep_last_model: bool = False) -> dict[str, Run]:
        """Each model's jobs, or the reason that it cannot have any."""
        levels, runs = np.sort(self.quantiles), {}
        kept = len(self.folds) - 1 if keep_last_model else None
        is_backtest = isinstance(self.cv, Backtest)
        steps = self.cv.steps(self.data, self.folds) if is_backtest else [()] * len(self.folds)
        for label, model in self.models.items():
            try:
                template = prepare(model, levels, self.random_state)
            except PLUGIN_FAULTS as error:
                runs[label] = Run([], {0: Failure.of(error)})
                continue
            runs[label] = Run(
                [
                    Job(data_name, label, at, template, fold, levels, at == kept, steps[at])
                    for at, fold in enumerate(self.folds)
                ]
            )
        return runs


@dataclass
class Run:
    """One model's jobs, and what came of each, by the position of its fold."""

    jobs: list[Job]
    outcomes: dict[int, Trial | Failure] = field(default_factory=dict)

    @property
    def trials(self) -> list[Trial]:
        return [one for _, one in sorted(self.outcomes.items()) if isinstance(one, Trial)]

    @property
    def failure(self) -> str | None:
        outcomes = (one for _, one in sorted(self.outcomes.items()))
        return next((one.reason for one in outcomes if isinstance(one, Failure)), None)

    def predictions(self) -> np.ndarray:
        return np.concatenate([trial.predictions for trial in self.trials])

    def seconds(self) -> dict[str, float]:
        """The mean times of one fold."""
        return {
            "fit_seconds": float(np.mean([trial.fit_seconds for trial in self.trials])),
            "predict_seconds": float(np.mean([trial.predict_seconds for trial in self.trials])),
        }

    def warnings(self) -> list[str]:
        return distinct(message for trial in self.trials for message in trial.warnings)


def cross_validate(plan: Plan, n_jobs: int | None, scheduler: Any) -> Mapping[str, Run]:
    """Run a plan under one progress bar."""
    runs = plan.runs(keep_last_model=True)
    jobs = [job for run in runs.values() for job in run.jobs]
    outcomes = run_jobs(jobs, {"": plan.data}, n_jobs, scheduler)
    for job, outcome in track(outcomes, "Comparing", len(jobs), delay=0):
        runs[job.label].outcomes[job.position] = outcome
    return runs


def distinct(messages: Iterable[str]) -> list[str]:
    """The first of each kind of warning."""
    kinds: dict[str, str] = {}
    for message in messages:
        kinds.setdefault(_PARTICULARS.sub("", message), one_line(message))
    return list(kinds.values())
