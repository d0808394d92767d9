"""The files that a command writes, checked before the work that fills them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple, Self

from qmodels.errors import InputError


class Outputs(NamedTuple):
    report: Path
    json: Path | None

    @classmethod
    def check(cls, report: Path, json: Path | None, source: Path | None = None) -> Self:
        for path in filter(None, (report, json)):
            with writing(path):
                _check_writable(path)
            if source is not None and _is_same_file(path, source):
                raise InputError(f"{path} is the input file. Write to another path.")
        if json is not None and _is_same_file(report, json):
            raise InputError(f"--out and --json are both {json}. Give each its own path.")
        return cls(report, json)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in the error if the system refuses it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file in it.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    if path.is_file() or not path.exists():
        TemporaryFile(dir=path.resolve().parent).close()


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second) and first.is_file()
    except OSError:
        return first.resolve() == second.resolve()
