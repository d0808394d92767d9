"""The files that a command writes, checked before the work that fills them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from qmodels.errors import InputError


class Outputs(NamedTuple):
    """The paths given to --out, --json and --csv."""

    out: Path | None
    json: Path | None = None
    csv: Path | None = None

    def check(self, sources: Iterable[Path | None] = ()) -> Outputs:
        given = {option: path for option, path in self._asdict().items() if path is not None}
        inputs = list(filter(None, sources))
        for path in given.values():
            with writing(path):
                _check_writable(path)
            if any(_is_same_file(path, source) for source in inputs):
                raise InputError(f"{path} is the input file. Write to another path.")
        for first, second in combinations(given, 2):
            if _is_same_file(given[first], given[second]):
                raise InputError(
                    f"--{first} and --{second} are both {given[second]}. Give each its own path."
                )
        return self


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
