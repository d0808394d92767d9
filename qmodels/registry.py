"""The plugin hook, and the discovery of models through entry points."""

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from inspect import Parameter, signature
from typing import Any, NamedTuple

import pluggy

from qmodels.errors import MissingDependencyError, unknown_name

PROJECT = "qmodels"
DISTRIBUTION = "quantile-models"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def qmodels_models() -> Mapping[str, Callable[..., Any]]:
    """Return a mapping from name to model class.

    A class needs `fit` and `predict_quantiles`, and must be constructible with no arguments. Every
    plugin is imported whenever models are listed, so import heavy libraries inside `fit`.
    """
    raise NotImplementedError


class Registration(NamedTuple):
    factory: Callable[..., Any]
    provider: str

    def problem(self) -> str | None:
        """Why the model cannot be fitted on this machine, if it cannot."""
        try:
            getattr(self.factory, "check_available", lambda: None)()
        except MissingDependencyError as error:
            return str(error)
        return None


def discover(points: Iterable[EntryPoint]) -> dict[str, Registration]:
    """The models that the entry points offer. A broken plugin or a taken name is only a warning."""
    found: dict[str, Registration] = {}
    # Built-ins go first, so that no plugin can replace the baseline.
    for point in sorted(points, key=lambda point: (_provider(point) != DISTRIBUTION, point.name)):
        try:
            offered = _offered_by(point)
        except Exception as error:
            warnings.warn(f"Plugin {point.name!r} is broken and left out: {error!r}", stacklevel=2)
            continue
        for name, factory in offered.items():
            if name in found:
                warnings.warn(
                    f"Model {name!r} of {_provider(point)} is left out: "
                    f"{found[name].provider} already has that name.",
                    stacklevel=2,
                )
            else:
                found[name] = Registration(factory, _provider(point))
    return found


@cache
def registrations() -> dict[str, Registration]:
    return discover(entry_points(group=PROJECT))


def available_models() -> list[str]:
    """The names that `create` takes, built-in and third-party."""
    return sorted(registrations())


def create(name: str, **parameters: Any) -> Any:
    """A new, unfitted model."""
    if name not in registrations():
        raise unknown_name("model", name, available_models())
    factory = registrations()[name].factory
    accepted = signature(factory).parameters
    if all(parameter.kind != Parameter.VAR_KEYWORD for parameter in accepted.values()):
        for unknown in sorted(parameters.keys() - accepted.keys()):
            raise unknown_name(f"parameter of {name!r}", unknown, accepted)
    return factory(**parameters)


def _offered_by(point: EntryPoint) -> dict[str, Callable[..., Any]]:
    # A manager for each plugin: in a shared one, a hook that raises would hide the others.
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(sys.modules[__name__])
    manager.register(point.load())
    manager.check_pending()
    answers = manager.hook.qmodels_models()
    if not answers:
        raise TypeError("it has no qmodels_models function marked @qmodels.hookimpl")
    offered = {name: factory for answer in answers for name, factory in answer.items()}
    if not all(isinstance(name, str) and callable(factory) for name, factory in offered.items()):
        raise TypeError("qmodels_models must map names to classes")
    return offered


def _provider(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module
