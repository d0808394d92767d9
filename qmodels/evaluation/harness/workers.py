"""Running jobs here, in joblib's worker processes, or on a Dask cluster."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import groupby
from numbers import Integral
from typing import Any

from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config

from qmodels.errors import InputError
from qmodels.evaluation.harness.dataset import Dataset
from qmodels.evaluation.harness.trial import Failure, Job, Trial

Outcomes = Iterator[tuple[Job, Trial | Failure]]
CONNECT_SECONDS = 10


def run_jobs(
    jobs: list[Job], datasets: Mapping[str, Dataset], n_jobs: int | None, scheduler: Any
) -> Outcomes:
    """Each job's outcome, as it finishes. `scheduler` is a Dask address, cluster or client."""
    if n_jobs == 0 or not isinstance(n_jobs, Integral | None):
        raise InputError(f"n_jobs={n_jobs!r} must be a number of workers, or -1 for every core.")
    if scheduler is None and n_jobs is None:
        scheduler = _active_client()
    if hasattr(scheduler, "submit"):
        return _on_dask(jobs, datasets, scheduler)
    if scheduler is not None:
        return _on_own_client(jobs, datasets, scheduler)
    n_workers = min(effective_n_jobs(n_jobs), len(jobs))
    return _on_joblib(jobs, datasets, n_workers) if n_workers > 1 else _here(jobs, datasets)


def _here(jobs: list[Job], datasets: Mapping[str, Dataset]) -> Outcomes:
    for _, folds in groupby(jobs, _cell):
        for job in folds:
            outcome = job.attempt(datasets[job.data_name])
            yield job, outcome
            if isinstance(outcome, Failure):
                break


def _on_joblib(jobs: list[Job], datasets: Mapping[str, Dataset], n_workers: int) -> Outcomes:
    waiting = dict.fromkeys(jobs)
    with suppress(Exception):
        for job, outcome in _batch(jobs, datasets, n_workers):
            del waiting[job]
            yield job, outcome
    # A crash takes the whole pool with it. A batch for each model shows whose fault it was.
    for _, cell in groupby(waiting, _cell):
        folds = list(cell)
        try:
            yield from _batch(folds, datasets, n_workers)
        except Exception as error:
            yield folds[0], Failure.of(error)


def _batch(jobs: list[Job], datasets: Mapping[str, Dataset], n_workers: int) -> Outcomes:
    threads = max(cpu_count() // n_workers, 1)
    with parallel_config("loky", inner_max_num_threads=threads):
        pool = Parallel(n_workers, return_as="generator_unordered", batch_size=1)
    tasks = (
        delayed(_numbered)(number, job, datasets[job.data_name], threads)
        for number, job in enumerate(jobs)
    )
    for number, outcome in pool(tasks):
        yield jobs[number], outcome


def _numbered(number: int, job: Job, data: Dataset, threads: int) -> tuple[int, Trial | Failure]:
    return number, job.attempt(data, threads)


def _cell(job: Job) -> tuple[str, str]:
    return job.data_name, job.label


def _active_client() -> Any:
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].default_client()
    return None


def _on_own_client(jobs: list[Job], datasets: Mapping[str, Dataset], scheduler: Any) -> Outcomes:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install dask[distributed].") from None
    try:
        client = Client(scheduler, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    try:
        yield from _on_dask(jobs, datasets, client)
    finally:
        client.close()


def _on_dask(jobs: list[Job], datasets: Mapping[str, Dataset], client: Any) -> Outcomes:
    from distributed import as_completed

    # Scattered data dies with its worker. Data inside a task stays with the scheduler, which can
    # hand it out again. `partial` also keeps Dask from reading our strings as keys of its own.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = {
            name: client.submit(partial(_dataset, datasets[name]), pure=False)
            for name in dict.fromkeys(job.data_name for job in jobs)
        }
    futures = {}
    try:
        for job in jobs:
            try:
                task = partial(Job.attempt, job, max_threads=1)
                futures[client.submit(task, sent[job.data_name], pure=False)] = job
            except TypeError as error:  # The model cannot be pickled.
                yield job, Failure.of(error)
        for future in as_completed(list(futures), loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Failure.of(error)
            yield futures.pop(future), outcome
            future.release()
    finally:
        client.cancel([*futures, *sent.values()])


def _dataset(data: Dataset) -> Dataset:
    return data
