"""Recording warnings while several threads fit models, as they do in a Dask worker."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, get_ident
from typing import Any

# Python hides these by default: they are for a library's authors, not about the user's data.
_DEVELOPER_WARNINGS = (
    DeprecationWarning,
    PendingDeprecationWarning,
    ImportWarning,
    ResourceWarning,
)

# `catch_warnings` swaps global state, so all threads share one: first in, last out.
_lock, _shared = Lock(), ExitStack()
_records: dict[int, list[list[Warning]]] = {}


@contextmanager
def recorded_warnings() -> Iterator[list[Warning]]:
    """Collect this thread's warnings instead of showing them."""
    caught: list[Warning] = []
    with _lock:
        if not _records:
            _shared.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always")
            warnings.showwarning = _record
        _records.setdefault(get_ident(), []).append(caught)
    try:
        yield caught
    finally:
        with _lock:
            _records[get_ident()].pop()
            if not _records[get_ident()]:
                del _records[get_ident()]
            if not _records:
                _shared.close()


def _record(message: Any, *_: Any, **__: Any) -> None:
    records = _records.copy()
    # A model's own helper thread can be traced to its owner only while there is one candidate.
    owner = next(iter(records)) if len(records) == 1 else get_ident()
    if not isinstance(message, _DEVELOPER_WARNINGS):
        for caught in records.get(owner, [])[-1:]:
            caught.append(message)
