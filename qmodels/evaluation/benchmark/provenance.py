"""What a result depends on beside its data: settings, code and versions."""

import platform
import sys
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from qmodels.registry import DISTRIBUTION, PROJECT, registrations

_LIBRARIES = (DISTRIBUTION, "numpy", "pandas", "scipy", "scikit-learn", "numba", "torch")


@cache
def versions() -> dict[str, str]:
    """The versions of Python, of the numeric libraries and of every provider of models."""
    found = {"python": platform.python_version()}
    for name in (*_LIBRARIES, *(entry.provider for entry in registrations().values())):
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            continue
    return found


def model_digest(model: Any) -> str:
    """A digest of an unfitted model's settings and code, and of everything that it may call on."""
    # A model may hold others by name, so every plugin counts.
    plugins = [_package(entry.factory) for entry in registrations().values()]
    code = [_package_digest(name) for name in sorted({PROJECT, *plugins})]
    return joblib.hash([_describe(model, ()), code, versions()], "sha1")


def _describe(value: Any, parents: tuple[int, ...]) -> Any:
    """`value` in plain data. A pickle would name a class, and so miss a change in its code."""
    if id(value) in parents:
        return "itself"
    parents = (*parents, id(value))
    if isinstance(value, Mapping):
        return [(str(key), _describe(item, parents)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [_describe(item, parents) for item in value]
    if isinstance(value, ModuleType):
        return _package_digest(value.__name__.partition(".")[0])
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, _describe(value.co_consts, parents)]
    if isinstance(value, type | FunctionType):
        contents = _describe(_contents(value), parents) if _is_local(value) else None
        return [value.__qualname__, _package_digest(_package(value)), contents]
    if hasattr(value, "__dict__") and (hasattr(value, "fit") or _is_local(type(value))):
        return _describe([type(value).__mro__, vars(value)], parents)
    return joblib.hash(value, "sha1")


def _is_local(definition: Any) -> bool:
    """Whether a class or function has no file of its own that would show a change."""
    return _package(definition) == "__main__" or "<" in definition.__qualname__


def _contents(definition: Any) -> Any:
    """What a class or function of a script or notebook is made of, and the globals that it uses."""
    if isinstance(definition, type):
        members = {name: getattr(of, "__func__", of) for name, of in vars(definition).items()}
        return {
            name: getattr(member, "fget", member)
            for name, member in members.items()
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_", "set_"))
        }
    code, scope = definition.__code__, definition.__globals__
    cells = [cell.cell_contents for cell in definition.__closure__ or ()]
    used = [scope[name] for name in _names(code) if name in scope]
    return [code, definition.__defaults__, definition.__kwdefaults__, cells, used]


def _names(code: CodeType) -> list[str]:
    nested = (inner for inner in code.co_consts if isinstance(inner, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _names(inner))]


def _package(definition: Any) -> str:
    return str(getattr(definition, "__module__", "")).partition(".")[0]


@cache
def _package_digest(name: str) -> str:
    """An installed package's version, or else its source, which changes under one version."""
    module = sys.modules.get(name)
    if name == "__main__" or name in sys.stdlib_module_names:
        return name
    folders = [Path(folder) for folder in getattr(module, "__path__", ())]
    file = getattr(module, "__file__", None)
    is_installed = "site-packages" in Path(file or "").parts and not name.startswith(PROJECT)
    if is_installed and (found := _installed_version(name)):
        return found
    files = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    sources = [path.read_bytes() for path in files or map(Path, filter(None, [file]))]
    return sha256(b"\0".join(sources)).hexdigest()


def _installed_version(name: str) -> str:
    declared = getattr(sys.modules[name], "__version__", None)
    return str(declared or " ".join(map(version, packages_distributions().get(name, ()))))
