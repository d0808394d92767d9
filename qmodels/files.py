"""Writing output without ever leaving half a file."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A draft to write, which then takes the place of `path`. A failure leaves the old file."""
    destination = Path(path)
    if destination.exists() and not destination.is_file():
        # A pipe or a device such as /dev/stdout must be written to, not replaced.
        yield destination
        return
    destination = destination.resolve()
    draft = destination.with_name(f".qmodels-{uuid.uuid4().hex[:8]}{destination.suffix}")
    try:
        draft.touch()
        if destination.exists():
            shutil.copymode(destination, draft)  # A private file stays private.
        yield draft
        with draft.open("ab") as written:
            os.fsync(written.fileno())  # Some file systems report a full disk only now.
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: str | Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
