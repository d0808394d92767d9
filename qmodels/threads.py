"""Holding linear algebra to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401 (SciPy's own BLAS must be loaded before the pools are listed.)
from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """Our matrices are too small to gain from more, and more would change the last digit."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield
