"""From the text of options to what the library takes."""

import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qmodels.cli.terminal import say
from qmodels.model.levels import check_distinct_levels
from qmodels.report.wording import counted
from qmodels.tables.reading import ReadOptions

if TYPE_CHECKING:
    from qmodels.evaluation.sources import Loaded

MAX_NAMES_SHOWN = 12


def split_list(options: list[str]) -> list[str]:
    return [part for option in options for part in re.split(r"[,\s]+", option) if part]


def read_levels(quantiles: list[str] | None) -> np.ndarray | None:
    return check_distinct_levels(split_list(quantiles)) if quantiles else None


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    """The options of a command that say how its file is read."""
    return ReadOptions(**_fields_given(ReadOptions, given))


def load(path: Path, given: Mapping[str, Any]) -> Loaded:
    """The file as a command's options describe it."""
    from qmodels.evaluation.sources import Source  # `predict` has no time to import the harness.

    return Source(path, **_fields_given(Source, given), reading=read_options(given)).load()


def describe(loaded: Loaded) -> None:
    """Say how each column was read, and what it is used as."""
    from qmodels.evaluation.sources import LEFT_OUT

    say(f"Read {counted(len(loaded.arguments['y']), 'row')} from {loaded.source.path}:")
    alike: dict[str, list[str]] = {}
    for name, role in loaded.roles.items():
        reading = "" if LEFT_OUT in role else f", {loaded.spellings[name].describe()}"
        alike.setdefault(role + reading, []).append(name)
    for reading, names in sorted(alike.items(), key=lambda entry: LEFT_OUT in entry[0]):
        more = len(names) - MAX_NAMES_SHOWN
        shown = ", ".join(names[:MAX_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)
        say(f"  {shown}: {reading}")
    if loaded.n_left_out:
        say(f"Left out {counted(loaded.n_left_out, 'row')} with no {loaded.source.target!r}.")


def _fields_given(kind: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    return {of.name: given[of.name] for of in fields(kind) if given.get(of.name) is not None}
