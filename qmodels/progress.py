"""Watching long work: a bar for people, silence for logs and pipes, and a deadline."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_silenced = ContextVar("silenced", default=False)
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


def track[Item](
    items: Iterable[Item], description: str, total: int | None = None, delay: float = 1.0
) -> Iterable[Item]:
    """Yield `items`, with a bar on a terminal or in a notebook once `delay` seconds have passed."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if watched and not _silenced.get():
        items = tqdm(items, description, total, leave=False, delay=delay)
    deadline = _deadline.get()
    return items if deadline is None else _until(deadline, items)


@contextmanager
def silenced() -> Iterator[None]:
    """Hide the bars of work that an outer bar already counts."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


@contextmanager
def interrupted_at(deadline: float | None) -> Iterator[None]:
    """Make tracked work raise `TimeoutError` once `time.monotonic()` passes `deadline`."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def _until[Item](deadline: float, items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if time.monotonic() > deadline:
            raise TimeoutError
        yield item
