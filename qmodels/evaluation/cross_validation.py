"""Every model on every fold. A model that fails is noted, and the others go on."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from qmodels.data.splits import Fold
from qmodels.errors import InputError, MissingDependencyError
from qmodels.evaluation.candidates import prepare
from qmodels.evaluation.dataset import Dataset
from qmodels.evaluation.trial import Trial, run_trial
from qmodels.progress import track

# The counts and lists of columns in a warning change from fold to fold; its point does not.
_PARTICULARS = re.compile(r"\[.*?\]|\d[\d.e+-]*")


@dataclass
class Run:
    """One model's trials in the order of the folds, or the reason that it has none to score."""

    trials: list[Trial] = field(default_factory=list)
    failure: str | None = None

    def predictions(self) -> np.ndarray:
        return np.concatenate([trial.predictions for trial in self.trials])

    def seconds(self) -> dict[str, float]:
        """The mean times of one fold."""
        return {
            "fit_seconds": float(np.mean([trial.fit_seconds for trial in self.trials])),
            "predict_seconds": float(np.mean([trial.predict_seconds for trial in self.trials])),
        }

    def warnings(self) -> list[str]:
        distinct: dict[str, str] = {}
        for trial in self.trials:
            for message in trial.warnings:
                distinct.setdefault(_PARTICULARS.sub("", message), _one_line(message))
        return list(distinct.values())


def cross_validate(
    models: Mapping[str, Any],
    data: Dataset,
    folds: list[Fold],
    levels: np.ndarray,
    random_state: int | None,
    n_jobs: int | None,
) -> dict[str, Run]:
    """Run labelled names or instances at rising `levels`, under one progress bar."""
    runs = {label: Run() for label in models}

    def trials() -> Iterator[tuple[str, Trial]]:
        for label, model in models.items():
            # One batch for each model, so that even a worker's crash is that model's alone.
            try:
                template = prepare(model, levels, random_state)
                tasks = (delayed(run_trial)(template, data, fold, levels) for fold in folds)
                for trial in Parallel(n_jobs, return_as="generator")(tasks):
                    yield label, trial
            except Exception as error:
                runs[label].failure = _reason(error)

    for label, trial in track(trials(), "Comparing", len(models) * len(folds), delay=0):
        runs[label].trials.append(trial)
    return runs


def _reason(error: Exception) -> str:
    if isinstance(error, MissingDependencyError):
        return _one_line(f"skipped: {error}")
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return _one_line(f"failed: {kind}{error}")


def _one_line(text: str) -> str:
    return " ".join(text.split())
