"""Writing output without ever leaving half a file."""

import uuid
from pathlib import Path


def write_whole(path: str | Path, text: str) -> None:
    """Write beside `path` and rename, so that a failure leaves the old file as it was."""
    destination = Path(path)
    if destination.exists() and not destination.is_file():
        # A pipe or a device such as /dev/stdout must be written to, not replaced.
        destination.write_text(text, encoding="utf-8")
        return
    destination = destination.resolve()
    draft = destination.with_name(f".{destination.name}.{uuid.uuid4().hex[:8]}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)
