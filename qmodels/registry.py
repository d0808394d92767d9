"""The plugin hook, the discovery of models through entry points, and what each one offers."""

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from inspect import Parameter, signature
from typing import Any, NamedTuple

import pluggy

from qmodels.errors import PLUGIN_FAULTS, InputError, MissingDependencyError, unknown_name
from qmodels.model.base import BaseQuantileModel
from qmodels.model.protocol import QuantileModel, call_if_present
from qmodels.model.wrappers import innermost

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


class Status(NamedTuple):
    """A word for whether a model can be used here, with the reason if it cannot."""

    word: str
    reason: str | None = None

    @classmethod
    def of(cls, error: BaseException) -> Status:
        if isinstance(error, MissingDependencyError):
            return cls("unavailable", str(error))
        return cls("broken", f"{type(error).__name__}: {error}")

    @property
    def is_ready(self) -> bool:
        return self.reason is None


class Registration(NamedTuple):
    factory: Callable[..., Any]
    provider: str

    def status(self) -> Status:
        try:
            model = innermost(self.factory())
            if not isinstance(model, QuantileModel):
                raise TypeError("it needs the methods fit and predict_quantiles")
            call_if_present(model, "check_available")
        except PLUGIN_FAULTS as error:
            return Status.of(error)
        return Status("ready")

    def problem(self) -> str | None:
        """Why the model cannot be fitted on this machine, if it cannot."""
        return self.status().reason


class LeftOut(NamedTuple):
    """A plugin that did not load, under its entry point's name, or a model whose name is taken."""

    name: str
    provider: str
    status: Status


class Discovery(NamedTuple):
    models: dict[str, Registration]
    left_out: list[LeftOut]


def discover(points: Iterable[EntryPoint]) -> Discovery:
    """The models that the entry points offer. A broken plugin or a taken name is only a warning."""
    models: dict[str, Registration] = {}
    left_out = []
    for point in sorted(points, key=_precedence):
        provider = _provider(point)
        try:
            offered = _offered_by(point)
        except PLUGIN_FAULTS as error:
            left_out.append(LeftOut(point.name, provider, Status.of(error)))
            continue
        for name, factory in offered.items():
            if name in models:
                reason = f"{models[name].provider} already has that name."
                left_out.append(LeftOut(name, provider, Status("name taken", reason)))
            else:
                models[name] = Registration(factory, provider)
    for name, provider, status in left_out:
        warnings.warn(f"{name!r} of {provider} is left out: {status.reason}", stacklevel=2)
    return Discovery(models, left_out)


@cache
def installed() -> Discovery:
    return discover(entry_points(group=PROJECT))


def registrations() -> dict[str, Registration]:
    return installed().models


def capabilities(model: Any) -> dict[str, bool]:
    """What a model offers beyond the protocol, by its methods, parameters and class attributes."""
    keywords = signature(model.fit).parameters if hasattr(model, "fit") else {}
    return {
        "weights": "sample_weight" in keywords,
        "groups": "groups" in keywords,
        "time": "time" in keywords,
        # The base class's distributions need its own `fit`, which a subclass may have replaced.
        "cdf": is_built_on_base(model)
        if isinstance(model, BaseQuantileModel)
        else hasattr(model, "predict_cdf"),
        "any level": getattr(model, "any_level", False),
        "sparse": getattr(model, "accepts_sparse", False),
        "monotone": hasattr(model, "monotone"),
    }


def is_built_on_base(model: Any) -> bool:
    """Whether the model writes `_fit`, and so leaves tables, levels and ties to the base class."""
    return isinstance(model, BaseQuantileModel) and type(model)._fit is not BaseQuantileModel._fit


def available_models() -> list[str]:
    """The names that `create` takes, built-in and third-party."""
    return sorted(registrations())


def create(name: str, **parameters: Any) -> Any:
    """A new, unfitted model."""
    if name not in registrations():
        for plugin in installed().left_out:
            if plugin.name == name:
                raise InputError(f"The plugin {name!r} did not load: {plugin.status.reason}")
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
    if not all(map(_maps_names_to_classes, answers)):
        raise TypeError("qmodels_models must map names to classes")
    return {name: factory for answer in answers for name, factory in answer.items()}


def _maps_names_to_classes(answer: Any) -> bool:
    return isinstance(answer, Mapping) and all(
        isinstance(name, str) and callable(factory) for name, factory in answer.items()
    )


def _precedence(point: EntryPoint) -> tuple[bool, str, str]:
    """Built-ins go first, so that no plugin can replace the baseline."""
    return _provider(point) != DISTRIBUTION, point.name, _provider(point)


def _provider(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module
