"""Running one contestant in its own process, on one thread, under a time and memory cap."""

import multiprocessing
import os
import resource
import time
from pathlib import Path

GIGABYTE = 2**30
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def isolated(function, *arguments, seconds=600, gigabytes=16):
    """The dict that `function` returns in a fresh process, or {"failed": reason}."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    with multiprocessing.get_context("spawn").Pool(1, _cap_memory, (gigabytes,)) as pool:
        try:
            return pool.apply_async(function, arguments).get(seconds)
        except multiprocessing.TimeoutError:
            return {"failed": f"no answer in {seconds} s"}
        except Exception as error:
            return {"failed": repr(error)[:80]}


def timed(work, repeats=1):
    """The last result of `work`, and its fastest time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peak_megabytes():
    """This process's peak resident memory. `getrusage` would include the parent's."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def _cap_memory(gigabytes):
    resource.setrlimit(resource.RLIMIT_AS, (gigabytes * GIGABYTE,) * 2)
