"""A progress bar for people who are watching, and silence for logs and pipes."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_silenced = ContextVar("silenced", default=False)


def track(
    items: Iterable[Item], description: str, total: int | None = None, delay: float = 1.0
) -> Iterable[Item]:
    """Yield `items`, with a bar on a terminal or in a notebook once `delay` seconds have passed."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if _silenced.get() or not watched:
        return items
    return tqdm(items, description, total, leave=False, delay=delay)


@contextmanager
def silenced() -> Iterator[None]:
    """Hide the bars of work that an outer bar already counts."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)
