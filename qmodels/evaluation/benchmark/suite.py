"""Reading a benchmark's models and data sets from a TOML file."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from qmodels.errors import InputError, unknown_name
from qmodels.evaluation.sources import Source
from qmodels.registry import create
from qmodels.tables.reading import ReadOptions

_READING = {option.name for option in fields(ReadOptions)}
_SUITE_KEYS = {"data": dict, "models": list | dict, "quantiles": list, "cv": int, "seed": int}
_DATA_KEYS = {
    **dict.fromkeys(_READING, str),
    **dict.fromkeys(["path", "target", "groups", "time", "weights", "test"], str),
    **dict.fromkeys(["window", "gap", "refit_every"], int | str),
    **dict.fromkeys(["drop", "text", "missing"], list),
    **dict.fromkeys(["cv", "skip_rows"], int),
    "ordered": bool,
}


class Suite(NamedTuple):
    """`datasets` has keywords of `compare` by name; `settings` has those that all of them share."""

    datasets: dict[str, dict[str, Any]]
    settings: dict[str, Any]
    files: list[Path]


def read_suite(path: Path, cv: Any = None) -> Suite:
    """Paths in the file are relative to its folder. `cv` overrules the suite's shared one."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} as a suite in TOML: {reason}.") from None
    with blaming(str(path)):
        _check_keys(content, _SUITE_KEYS, required=["data"])
        settings = {
            "models": _models(content.get("models")),
            "quantiles": content.get("quantiles"),
            "random_state": content.get("seed", 0),
        }
    datasets, files = {}, [path]
    for name, entry in content["data"].items():
        with blaming(f"Data set {name!r}"):
            source = _source(entry, path.parent, content.get("cv", 5) if cv is None else cv)
            datasets[name] = source.load().arguments
            files += filter(None, [source.path, source.test])
    return Suite(datasets, settings, files)


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Say which of many inputs an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def _source(entry: Any, folder: Path, cv: int) -> Source:
    _check_keys(entry, _DATA_KEYS, required=["path", "target"])
    roles = {key: value for key, value in entry.items() if key not in _READING}
    paths = {key: folder / entry[key] for key in ("path", "test") if key in entry}
    reading = {key: value for key, value in entry.items() if key in _READING}
    settings: dict[str, Any] = {"cv": cv} | roles | paths
    return Source(**settings, reading=ReadOptions(**reading))


def _models(entries: Any) -> Any:
    """A list of names, or a table of parameters for each label, in which `model` is the name."""
    if not isinstance(entries, Mapping):
        return entries
    models = {}
    for label, entry in entries.items():
        parameters = dict(entry) if isinstance(entry, Mapping) else {"model": entry}
        models[label] = create(str(parameters.pop("model", label)), **parameters)
    return models


def _check_keys(table: Any, kinds: Mapping[str, Any], required: list[str]) -> None:
    if not isinstance(table, Mapping):
        raise InputError(f"{table!r} must be a table with {' and '.join(required)}.")
    for key, value in table.items():
        if key not in kinds:
            raise unknown_name("setting", key, kinds)
        if not isinstance(value, kinds[key]):
            kind = str(getattr(kinds[key], "__name__", kinds[key])).replace("|", "or")
            raise InputError(f"{key} = {value!r} must be of type {kind}.")
    for key in required:
        if key not in table:
            raise InputError(f"The setting {key} is missing. Add it.")
