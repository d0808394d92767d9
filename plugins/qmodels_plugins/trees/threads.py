"""Sharing work among threads, so that their number never changes a result."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil

from joblib import cpu_count

from qmodels import track

# A chunk is a multiple of the first: a power of two would put a query's leaves all in one set of
# the cache. Longer chunks share more of each tree's nodes, but take more memory.
LEAST_CHUNK, MOST_CHUNK = 500, 8500


def on_chunks[Done](
    work: Callable[[slice], Done], n_rows: int, n_jobs: int | None, description: str
) -> list[Done]:
    """The results for runs of rows, in order. With no rows, there is one empty run."""
    n_threads = _count_threads(n_jobs) if n_rows > LEAST_CHUNK else 1
    size = min(LEAST_CHUNK * ceil(max(n_rows, 1) / n_threads / LEAST_CHUNK), MOST_CHUNK)
    chunks = [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]
    return on_threads(work, chunks, n_jobs, description)


def on_threads[Job, Done](
    work: Callable[[Job], Done], jobs: Sequence[Job], n_jobs: int | None, description: str = ""
) -> list[Done]:
    """The results in order. Work with a `description` shows its progress."""
    n_threads = min(_count_threads(n_jobs), len(jobs)) if len(jobs) > 1 else 1
    # Not joblib's Parallel: it polls for results every 10 ms, longer than a small forest takes.
    pool = ThreadPoolExecutor(n_threads)
    try:
        results = pool.map(work, jobs) if n_threads > 1 else map(work, jobs)
        return list(track(results, description, len(jobs)) if description else results)
    finally:
        pool.shutdown(cancel_futures=True)


def _count_threads(n_jobs: int | None) -> int:
    """joblib's own count is for processes: inside a worker it warns, and gives 1."""
    if n_jobs is None:
        return 1
    return n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)
