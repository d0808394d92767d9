"""A model and all that it holds, as JSON and a list of arrays.

Arrays and objects are listed once and referred to by number, so what was shared stays shared. An
object refers only to earlier ones, so a file cannot hold a cycle.
"""

from contextlib import suppress
from math import isfinite
from typing import Any

import numpy as np

from qmodels.errors import InputError
from qmodels.storage import scikit_learn
from qmodels.storage.archive import Archive
from qmodels.storage.classes import ClassTable, origins
from qmodels.storage.objects import put_together, take_apart
from qmodels.storage.trial import can_rehearse, rehearse, rows_taken
from qmodels.storage.values import KINDS, tag_of

# Objects that each held the last one twice would make a short file predict for ever.
MAX_USES_PER_REFERENCE = 100
BYTES_PER_INTEGER = 32


class Encoder:
    def __init__(self) -> None:
        self.classes = ClassTable()
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        # By id. Holding each value keeps a later one from getting the same id.
        self._references: dict[int, tuple[Any, dict[str, int] | None]] = {}

    def encode(self, value: Any, where: str) -> Any:
        """The value's JSON. `where` is the path of attributes to it, for errors."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item, where) for item in value]
        if id(value) in self._references:
            if (reference := self._references[id(value)][1]) is None:
                raise _unsavable(where, "it refers back to an object that holds it")
            return reference
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            self.arrays.append(value)
            reference = {"array": len(self.arrays) - 1}
        elif (tag := tag_of(value)) is None:
            self._references[id(value)] = value, None
            self.objects.append(self._describe(value, where))
            reference = {"object": len(self.objects) - 1}
        else:
            return {tag: [self.encode(part, where) for part in KINDS[tag].split(value)]}
        self._references[id(value)] = value, reference
        return reference

    def _describe(self, value: Any, where: str) -> dict[str, Any]:
        number = self.classes.number(type(value))
        sections = None if number is None else take_apart(value)
        if sections is None:
            owner = "scikit-learn's " if scikit_learn.owns(type(value)) else "a "
            raise _unsavable(where, f"it holds {owner}{type(value).__name__}")
        record: dict[str, Any] = {"class": number}
        for section, named in sections.items():
            if not (isinstance(named, dict) and all(isinstance(name, str) for name in named)):
                raise InputError(f"export_state of {where} must return a dict with text for keys.")
            record[section] = {name: self.encode(named[name], f"{where}.{name}") for name in named}
        # A third party's model may change as it predicts, so it gets no trial.
        if can_rehearse(value) and origins(self.classes.entries) <= {"scikit-learn"}:
            record["trial"] = rows_taken(value)
        return record


class Decoder:
    def __init__(self, archive: Archive, classes: list[type], all_built_in: bool) -> None:
        self._archive, self._classes, self._all_built_in = archive, classes, all_built_in
        self._objects: dict[int, Any] = {}
        # For each object, how many it would hold if none were shared.
        self._unshared_counts: list[int] = []
        self._n_references = 1

    def add(self, record: dict[str, Any]) -> None:
        """Restore the next object of the manifest."""
        self._unshared_counts.append(1)
        sections = {
            section: {name: self.decode(node) for name, node in record[section].items()}
            for section in ("parameters", "state")
            if section in record
        }
        if self._unshared_counts[-1] > MAX_USES_PER_REFERENCE * self._n_references:
            raise ValueError("its objects hold each other too many times over")
        value = put_together(self._classes[record["class"]], **sections)
        if record.get("trial"):
            rehearse(value, record["trial"])
        elif self._all_built_in and can_rehearse(value):
            with suppress(InputError):  # A formula may refuse the rows, but nothing may break.
                rehearse(value)
        self._objects[len(self._objects)] = value

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        if tag == "array":
            return self._archive.array(content)
        if tag == "object":
            value = self._objects[content]
            self._n_references += 1
            self._unshared_counts[-1] += self._unshared_counts[content]
            return value
        value = KINDS[tag].join(*map(self.decode, content))
        if isinstance(value, range):  # It takes no room until something makes a list of it.
            self._archive.claim(BYTES_PER_INTEGER * len(value))
        return value


def _unsavable(where: str, reason: str) -> InputError:
    return InputError(
        f"{where} cannot be saved: {reason}. In a model of your own, write export_state and "
        "restore_state to turn it into arrays or text and back, or list a plain class in "
        "helper_classes. Otherwise use joblib.dump, whose files can run code as they load."
    )
