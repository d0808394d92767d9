"""`qmodels fit`: score a model on held-out rows, fit it on all of them, and save it."""

import ast
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qmodels.cli.inputs import read_levels
from qmodels.cli.outputs import writing
from qmodels.cli.predicting import LEVELS_NOTE, own_levels
from qmodels.cli.terminal import say
from qmodels.cli.training_columns import TrainingColumns
from qmodels.data.splits import Fold
from qmodels.errors import InputError
from qmodels.evaluation.harness.candidates import prepare
from qmodels.evaluation.harness.cross_validation import Plan, cross_validate
from qmodels.evaluation.harness.results import Results
from qmodels.evaluation.harness.trial import Job
from qmodels.evaluation.sources import Loaded
from qmodels.model.parameters import check_choice
from qmodels.model.protocol import call_if_present
from qmodels.registry import create, registrations
from qmodels.report import summary
from qmodels.report.wording import counted
from qmodels.storage import save

# This many held-out rows give a 90% interval's coverage to about a point.
ENOUGH_TESTED_ROWS = 2000
_WORDS: dict[str, Any] = {"true": True, "yes": True, "false": False, "no": False}
_WORDS |= {"none": None, "null": None, "inf": np.inf, "-inf": -np.inf}


def make_model(name: str, settings: list[str], quantiles: list[str] | None) -> tuple[Any, Any]:
    """The unfitted model and its levels, checked before any file is read."""
    parameters = dict(map(_read_setting, settings))
    if quantiles and "quantiles" in parameters:
        raise InputError("Both --quantiles and --set quantiles= give the levels. Keep one.")
    if (target := str(parameters.get("formula")).rpartition("~")[0]).strip():
        raise InputError(f"--target names the target. Remove {target.strip()!r} from the formula.")
    if name in registrations() and (status := registrations()[name].status()).word == "broken":
        raise InputError(f"The model {name!r} is broken: {status.reason}")
    model, levels = create(name, **parameters), read_levels(quantiles)
    call_if_present(model, "check_available")
    for key, value in parameters.items():
        if isinstance(getattr(type(model), key, None), bool):
            check_choice(key, value, (True, False))
    return model, np.sort(own_levels(model) if levels is None else levels)


def fit_and_save(
    name: str, model: Any, levels: Any, loaded: Loaded, out: Path, *, seed: int, check: bool
) -> None:
    plan = Plan.check(**loaded.arguments, models={name: model}, quantiles=levels, random_state=seed)
    # First, so that a parameter or a table that the model refuses is an error, and at once.
    everyone = np.arange(len(plan.data.table))
    whole = Job("", name, 0, prepare(model, levels, seed), Fold(everyone, everyone[:0]), levels)
    fitted, _ = whole.fit(plan.data)
    used = [*loaded.arguments["X"], loaded.source.target]
    spellings = {column: loaded.spellings[column] for column in used}
    training = TrainingColumns(spellings, loaded.source.target, [*loaded.source.reading.missing])
    with writing(out):
        save(fitted, out, notes=training.as_notes() | {LEVELS_NOTE: levels.tolist()})
    say(f"Saved {name}, fitted on {counted(len(everyone), 'row')}: {out.absolute()}")
    if check:
        _show_held_out_scores(replace(plan, folds=_enough(plan.folds)), name)


def _show_held_out_scores(plan: Plan, name: str) -> None:
    results = Results(plan, cross_validate(plan, n_jobs=1, scheduler=None))
    if name in results.failures:
        warnings.warn(f"On held-out rows, {name} {results.failures[name]}", stacklevel=1)
        return
    for line in summary.held_out(results, name):
        say(line)
    for warning in results.data_warnings:
        warnings.warn(warning, stacklevel=1)


def _enough(folds: list[Fold]) -> list[Fold]:
    """The last folds, which in a series are the latest, as far back as it takes."""
    tested = np.cumsum([len(fold.test) for fold in reversed(folds)])
    return folds[-1 - np.searchsorted(tested[:-1], ENOUGH_TESTED_ROWS) :]


def _read_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise InputError(f"--set {setting} needs a value, as in --set n_estimators=200.")
    return key.replace("-", "_"), _read_value(text)


def _read_value(text: str) -> Any:
    """A Python literal, a word, or several words between commas."""
    try:
        return ast.literal_eval(text)
    except SyntaxError, ValueError, TypeError:
        if "," in text and not set(text) & set("({~"):
            return [_read_value(part.strip()) for part in text.strip("[]").split(",") if part]
        return _WORDS.get(text.lower(), text)
