"""The classes that a file may hold, under names that no refactoring changes.

A file never names a module. Each name is looked up in a table: the core's, the registry, a model's
`helper_classes`, the supported part of scikit-learn, or the caller's `trusted`.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from qmodels.combine.adapters import QuantileAdapter, ResidualAdapter
from qmodels.combine.blend import Blend
from qmodels.combine.conformal import Conformal
from qmodels.combine.online import OnlineConformal
from qmodels.data import columns, encoding
from qmodels.data.rows import Rows
from qmodels.data.schema import Schema
from qmodels.data.sparse import SparseEncoder
from qmodels.model.correction import Correction
from qmodels.model.scaling import TargetScale
from qmodels.model.target import Support
from qmodels.registry import DISTRIBUTION, Registration, registrations
from qmodels.storage import scikit_learn
from qmodels.storage.archive import Refusal

Entry = dict[str, Any]

CORE: dict[str, type] = {
    "Blend": Blend,
    "CategoryColumn": columns.CategoryColumn,
    "Conformal": Conformal,
    "Correction": Correction,
    "DateColumn": columns.DateColumn,
    "Dummies": encoding._Dummies,
    "EmptyColumn": columns.EmptyColumn,
    "Feature": columns.Feature,
    "MatrixEncoder": encoding.MatrixEncoder,
    "NumberColumn": columns.NumberColumn,
    "OnlineConformal": OnlineConformal,
    "QuantileAdapter": QuantileAdapter,
    "ResidualAdapter": ResidualAdapter,
    "Rows": Rows,
    "Scaled": encoding._Scaled,
    "Schema": Schema,
    "SparseEncoder": SparseEncoder,
    "Support": Support,
    "TargetScale": TargetScale,
}

# A search may hold one. It is found by its public name, so that it loads only when needed.
PUBLIC = ("Scorer",)


class ClassTable:
    """The manifest's list of classes, which grows as objects are saved."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._numbers: dict[type, int] = {}
        self._known: dict[type, Entry] = {
            kind: {"origin": "core", "name": name} for name, kind in CORE.items()
        }
        for name, registration in registrations().items():
            with suppress(Exception):  # Another plugin's broken factory must not stop this save.
                kind = _class_of(registration)
                entry = {"origin": "plugin", "name": name, "class": kind.__name__}
                self._known.setdefault(kind, entry | {"distribution": registration.provider})

    def number(self, kind: type) -> int | None:
        """Where the class is among `entries`, or None if it cannot be saved."""
        if kind not in self._numbers:
            if (entry := self._describe(kind)) is None:
                return None
            self._numbers[kind] = len(self.entries)
            for name, helper in _helpers(kind).items():
                described = {"origin": "helper", "name": name, "of": len(self.entries)}
                self._known.setdefault(helper, described)
            self.entries.append(entry)
        return self._numbers[kind]

    def own_classes(self) -> list[type]:
        """Those that `load` will need as `trusted`."""
        return [kind for kind, at in self._numbers.items() if self.entries[at]["origin"] == "user"]

    def _describe(self, kind: type) -> Entry | None:
        name = kind.__name__
        if _core(name) is kind:
            return {"origin": "core", "name": name}
        if scikit_learn.owns(kind) and scikit_learn.find(name) is kind:
            return {"origin": "scikit-learn", "name": name}
        if kind in self._known:
            return self._known[kind]
        is_estimator = hasattr(kind, "fit") and not scikit_learn.owns(kind)
        return {"origin": "user", "name": name} if is_estimator else None


def find_classes(entries: list[Entry], trusted: Iterable[type]) -> list[type]:
    """The class that each entry stands for."""
    by_name: dict[str, type] = {}
    for kind in trusted:
        if not isinstance(kind, type):
            raise Refusal(f"trusted has {kind!r}. It takes classes, as in trusted=[MyModel].")
        if by_name.setdefault(kind.__name__, kind) is not kind:
            raise Refusal(f"Two classes are called {kind.__name__}. Rename one of them.")
    found: list[type] = []
    for entry in entries:
        found.append(_find(entry, found, by_name))
    return found


def origins(entries: list[Entry]) -> set[str]:
    """Whose code the classes run, apart from that of qmodels and its built-in models."""
    return {
        entry["origin"]
        for entry in entries
        if entry["origin"] not in ("core", "helper") and entry.get("distribution") != DISTRIBUTION
    }


def _find(entry: Entry, earlier: list[type], trusted: Mapping[str, type]) -> type:
    name = entry["name"]
    match entry["origin"]:
        case "core":
            kind = _core(name)
        case "helper":
            kind = _helpers(earlier[entry["of"]]).get(name)
        case "scikit-learn":
            kind = scikit_learn.find(name)
        case "plugin":
            return _find_plugin(entry, trusted)
        case "user":
            if name not in trusted:
                raise Refusal(
                    f"It holds the class {name!r}, which no plugin registers. "
                    "Import it, and list it in qmodels.load(path, trusted=[...])."
                )
            return trusted[name]
        case _:
            kind = None
    if kind is None:
        raise Refusal(
            f"It holds the class {name!r}, which is unknown here. "
            f"Upgrade {DISTRIBUTION}, and any plugin that the model uses."
        )
    return kind


def _core(name: str) -> type | None:
    return getattr(import_module("qmodels"), name) if name in PUBLIC else CORE.get(name)


def _find_plugin(entry: Entry, trusted: Mapping[str, type]) -> type:
    registration = registrations().get(entry["name"])
    # Another distribution's model of the same name would misread the state.
    if registration and registration.provider == entry["distribution"]:
        return _class_of(registration)
    if entry["class"] in trusted:
        return trusted[entry["class"]]
    raise Refusal(
        f"It needs the model {entry['name']!r}, of the plugin {entry['distribution']!r}. "
        "Install or upgrade that plugin."
    )


def _class_of(registration: Registration) -> type:
    factory = registration.factory
    return factory if isinstance(factory, type) else type(factory())


def _helpers(kind: type) -> Mapping[str, type]:
    return getattr(kind, "helper_classes", dict)()
