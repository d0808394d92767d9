"""Many models on many data sets, with each finished fit kept on disk."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

from qmodels.errors import InputError, unknown_name
from qmodels.evaluation.benchmark.standings import Finding, Standings
from qmodels.evaluation.benchmark.store import Store, trial_keys
from qmodels.evaluation.benchmark.suite import blaming
from qmodels.evaluation.harness.cross_validation import Plan, Run
from qmodels.evaluation.harness.results import Results
from qmodels.evaluation.harness.trial import Failure, Job
from qmodels.evaluation.harness.workers import run_jobs
from qmodels.progress import track

_DATA_KEYWORDS = signature(Plan.check).parameters.keys() - {"models"}


def make_plans(datasets: Any, settings: Mapping[str, Any]) -> dict[str, Plan]:
    """Check every data set before any is fitted. A set's own keywords overrule `settings`."""
    if not isinstance(datasets, Mapping) or not datasets:
        raise InputError(
            "A benchmark needs at least one data set, as {name: (X, y)} or in a suite."
        )
    plans = {}
    for name, entry in datasets.items():
        with blaming(f"Data set {name!r}"):
            plans[str(name)] = Plan.check(**{**settings, **_keywords(entry)})
    return plans


def run_plans(
    plans: Mapping[str, Plan], store: Store, n_jobs: int | None, scheduler: Any
) -> Standings:
    """Fit what `store` lacks. Predictions wait on disk, not in memory, for their scoring."""
    runs = {name: plan.runs(name) for name, plan in plans.items()}
    keys: dict[Job, str] = {}
    for name, plan in plans.items():
        fingerprint = plan.data.fingerprint()
        for run in runs[name].values():
            keys |= trial_keys(run.jobs, fingerprint) if run.jobs else {}
    missing = [job for job, key in keys.items() if store.read(key) is None]
    datasets = {name: plan.data for name, plan in plans.items()}
    outcomes = run_jobs(missing, datasets, n_jobs, scheduler)
    n_fitted = 0
    for job, outcome in track(outcomes, "Benchmarking", len(missing), delay=0):
        if isinstance(outcome, Failure):
            runs[job.data_name][job.label].outcomes[job.position] = outcome
        else:
            store.write(keys[job], outcome)
            n_fitted += 1
    findings = {name: _score(name, plan, runs[name], keys, store) for name, plan in plans.items()}
    return Standings(findings, n_fitted, len(keys) - len(missing))


def _keywords(entry: Any) -> Mapping[str, Any]:
    if isinstance(entry, tuple | list) and len(entry) == 2:
        return {"X": entry[0], "y": entry[1]}
    if not isinstance(entry, Mapping) or not {"X", "y"} <= entry.keys():
        raise InputError("It must be a pair (X, y), or a mapping with at least X and y.")
    for unknown in entry.keys() - _DATA_KEYWORDS:
        raise unknown_name("setting", unknown, sorted(_DATA_KEYWORDS))
    return entry


def _score(
    name: str, plan: Plan, runs: Mapping[str, Run], keys: Mapping[Job, str], store: Store
) -> Finding:
    lost = Failure("failed: its results were removed from the cache during the run.")
    filled = {
        label: run
        if run.failure
        else Run(run.jobs, {job.position: store.read(keys[job]) or lost for job in run.jobs})
        for label, run in runs.items()
    }
    with blaming(f"Data set {name!r}"):
        results = Results(plan, filled)
    return Finding(results.leaderboard, results.winner, results.failures, results.all_warnings())
